"""The real Hub client against a server on loopback."""

import hashlib
import subprocess
import sys
from importlib.metadata import version

import pytest
from huggingface_hub import SpaceCard

from tests.enhancers.loopback_hub import TOKEN
from unhiss.cli import main
from unhiss.enhancers import publish
from unhiss.enhancers.catalogue import catalogue, load_enhancer, load_visitor_enhancer
from unhiss.enhancers.hub import HubReference, pin
from unhiss.errors import UnhissError

FILE = "model.safetensors"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def weights(make_checkpoint):
    return make_checkpoint().read_bytes()


def test_a_repository_is_downloaded_once_and_then_works_offline(hub, weights):
    hub.add("lab/tiny", {FILE: weights})
    for hub.down in (False, False, True):
        assert load_enhancer("lab/tiny").weights_sha256 == sha256(weights)
    assert sum(method == "GET" and FILE in path for method, path, _ in hub.requests) == 1


def test_a_revision_is_honoured_and_a_branch_followed(hub, weights, make_checkpoint):
    first = hub.add("lab/tiny", {FILE: weights})
    load_enhancer("lab/tiny")
    newer = make_checkpoint(seed=1).read_bytes()
    hub.add("lab/tiny", {FILE: newer})
    assert load_enhancer("https://huggingface.co/lab/tiny").weights_sha256 == sha256(newer)
    hub.requests.clear()
    assert load_enhancer(f"lab/tiny@{first}").weights_sha256 == sha256(weights)
    assert not hub.requests


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("lab/absent", "no repository lab/absent"),
        ("lab/gated", "gated"),
        ("lab/pickled", "has no model.safetensors"),
        ("lab/gated--twice", "not a valid Hub id"),
        ("lab/pickled@v9", "no such revision"),
    ],
)
def test_failures_name_their_cause(hub, weights, name, reason):
    hub.add("lab/gated", {FILE: weights}, gated=True)
    hub.add("lab/pickled", {"pytorch_model.bin": b"never fetched"})
    with pytest.raises(UnhissError, match=reason):
        load_enhancer(name)


def test_an_unreachable_hub_is_asked_once(hub):
    hub.down = True
    with pytest.raises(UnhissError, match="cannot be reached"):
        load_enhancer("lab/tiny")
    assert sum(FILE in path for _, path, _ in hub.requests) == 1


def test_a_pinned_model_is_verified(hub, weights, tiny_entry):
    revision = hub.add("lab/tiny", {FILE: weights})
    tiny_entry(hub={"repository": "lab/tiny", "revision": revision, "sha256": "0" * 64})
    with pytest.raises(UnhissError, match="SHA-256"):
        load_enhancer("tiny")
    tiny_entry(hub={"repository": "lab/tiny", "revision": revision, "sha256": sha256(weights)})
    assert load_enhancer("tiny").title == "Tiny"
    hub.requests.clear()
    assert load_enhancer("tiny").weights_sha256 == sha256(weights)
    assert not hub.requests


def test_a_visitor_gets_neither_the_hosts_login_nor_its_files(hub, weights, make_checkpoint, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    revision = hub.add("lab/secret", {FILE: weights}, private=True)
    hub.add("lab/open", {FILE: weights})
    load_enhancer("lab/secret")
    hub.requests.clear()
    for name in ("lab/secret", f"lab/secret@{revision}", str(make_checkpoint())):
        with pytest.raises(UnhissError, match=r"private|not a Hub id"):
            load_visitor_enhancer(name)
    assert load_visitor_enhancer("lab/open").weights_sha256 == sha256(weights)
    assert {authorization for *_, authorization in hub.requests} == {None}


def test_oversized_weights_are_refused_before_the_download(hub, weights):
    hub.add("lab/tiny", {FILE: weights})
    with pytest.raises(UnhissError, match="larger than the limit"):
        pin(HubReference("lab/tiny"), anonymous=True, max_bytes=len(weights) - 1)


def test_publishing_pins_the_catalogue_to_the_upload(hub, tiny_entry, make_checkpoint, monkeypatch):
    config = tiny_entry()
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    for seed in (0, 1):
        local = make_checkpoint(f"models/tiny/{FILE}", seed)
        local.with_name("README.md").write_text("# The card")
        assert main(["publish", "tiny", "lab/tiny"]) == 0
        assert hub.files("lab/tiny") == {FILE: local.read_bytes(), "README.md": b"# The card"}
    assert config.read_text().startswith("# A comment to keep.")
    assert catalogue()["tiny"].hub.revision == hub.repositories["model", "lab/tiny"].head
    expected = sha256(local.read_bytes())
    local.unlink()
    assert load_enhancer("tiny").weights_sha256 == expected


def test_publishing_needs_a_login_and_keeps_private_private(hub, make_checkpoint, monkeypatch, capsys):
    path = str(make_checkpoint())
    assert main(["publish", path, "lab/new"]) == 1
    assert "login" in capsys.readouterr().err
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.add("lab/public", {})
    assert main(["publish", path, "lab/public", "--private"]) == 1
    assert hub.files("lab/public") == {}
    assert main(["publish", path, "lab/new", "--private"]) == 0
    assert hub.repositories["model", "lab/new"].private
    assert b"--model lab/new" in hub.files("lab/new")["README.md"]


def test_the_space_runs_from_what_was_uploaded(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.add("lab/demo", {"unhiss/cli/dropped.py": b"", "notes.txt": b"mine"}, kind="space")
    assert publish.publish_demo("lab/demo").endswith("/spaces/lab/demo")
    files = hub.files("lab/demo", "space")
    card = SpaceCard(files["README.md"].decode()).data
    assert (card.sdk, card.sdk_version, card.hf_oauth) == ("gradio", version("gradio"), True)
    assert {card.app_file, "requirements.txt", "notes.txt"} <= files.keys()
    assert not [name for name in files if name.startswith((".", "tests/", "runs/")) or "dropped" in name]
    for name, content in files.items():
        (tmp_path / "space" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "space" / name).write_bytes(content)
    command = [sys.executable, "-m", "unhiss", "board", "--suite", "synthetic"]
    monkeypatch.setenv("UNHISS_HOME", str(tmp_path / "home"))
    assert "logMMSE" in subprocess.run(command, cwd=tmp_path / "space", capture_output=True, text=True).stdout
