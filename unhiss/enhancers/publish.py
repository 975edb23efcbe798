"""Uploading a model, or the demo as a Space, to the Hugging Face Hub."""

import re
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import tomlkit
from huggingface_hub import HfApi, get_token

from unhiss.enhancers.catalogue import Entry, HubPin, catalogue, find_weights
from unhiss.enhancers.checkpoint_header import WEIGHTS_FILE, read_header
from unhiss.enhancers.hub import HubReference, hub_errors
from unhiss.errors import UnhissError
from unhiss.files import replacing
from unhiss.paths import shipped

# Named one by one, so that no state, recording or private suite that lies in the checkout goes public.
_SPACE_FILES = (
    "app.py",
    "LICENSE",
    "requirements.txt",
    "docs/*.md",
    "docs/**/*.png",
    "eval/published.csv",
    "eval/suites/*.toml",
    "eval/suites/synthetic/**/*",
    "hub_configs/*.toml",
    "leaderboard/results/**/*",
    "unhiss/**/*",
)
_SPACE_FRONT_MATTER = """---
title: unhiss
emoji: 🎙️
colorFrom: indigo
colorTo: green
sdk: gradio
sdk_version: {gradio}
python_version: "3.14"
app_file: app.py
license: mit
short_description: Clean noisy speech and compare Mamba enhancers
hf_oauth: true
---
"""
_PLAIN_CARD = """---
library_name: unhiss
pipeline_tag: audio-to-audio
tags: [speech-enhancement, mamba]
---

# {repository}

A speech enhancer of the `{architecture}` architecture, trained for {steps:,} steps in {hours:.1f} hours.

```sh
unhiss enhance noisy.wav -o clean.wav --model {repository}
```
"""


def publish_model(name: str, repository: str, *, private: bool = False) -> HubPin:
    """Uploads the weights and their card. A catalogue model is then pinned to that commit."""
    from unhiss.enhancers.checkpoint import load_checkpoint

    entry = catalogue().get(name)
    # Weights trained since the last upload no longer match the pin, and they are the ones to publish.
    retrained = entry is not None and (entry.folder / WEIGHTS_FILE).is_file()
    weights = entry.folder / WEIGHTS_FILE if entry and retrained else find_weights(name)
    with tempfile.TemporaryDirectory() as staging:
        copy = Path(staging, WEIGHTS_FILE)
        read_header(weights)
        shutil.copyfile(weights, copy)
        sha256 = load_checkpoint(copy, name).sha256
        Path(staging, "README.md").write_text(_card(weights, repository), encoding="utf-8")
        revision = _upload(Path(staging), repository, "model", private)
    pin = HubPin(repository=repository, revision=revision, sha256=sha256)
    if entry:
        _write_pin(entry, pin)
    return pin


def publish_demo(repository: str, *, private: bool = False) -> str:
    """Deploys the checkout as a Gradio Space, and returns the Space's address."""
    root = shipped(".")
    if not (root / "app.py").is_file():
        raise UnhissError("a Space is deployed from a checkout of unhiss, not from an installed copy")
    models = [f"models/{name}/{file}" for name in catalogue() for file in (WEIGHTS_FILE, "README.md")]
    with tempfile.TemporaryDirectory() as staging:
        for source in {path for pattern in (*_SPACE_FILES, *models) for path in root.glob(pattern)}:
            relative = source.relative_to(root)
            if source.is_file() and not any(part.startswith((".", "__pycache__")) for part in relative.parts):
                Path(staging, relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, Path(staging, relative))
        body = re.sub(r"\A---\n.*?\n---\n", "", (root / "README.md").read_text("utf-8"), flags=re.DOTALL)
        front_matter = _SPACE_FRONT_MATTER.format(gradio=version("gradio"))
        Path(staging, "README.md").write_text(front_matter + body, encoding="utf-8")
        # What a later release has dropped must go too: an old migration or config would still be found.
        stale = ["unhiss/*", "hub_configs/*", "leaderboard/results/*"]
        _upload(Path(staging), repository, "space", private, stale)
    return f"{HfApi().endpoint}/spaces/{repository}"


def _card(weights: Path, repository: str) -> str:
    card = weights.with_name("README.md")
    if weights.name == WEIGHTS_FILE and card.is_file():
        return card.read_text("utf-8")
    description = read_header(weights).description
    return _PLAIN_CARD.format(
        repository=repository, architecture=description.architecture, **description.training.model_dump()
    )


def _upload(folder: Path, repository: str, kind: str, private: bool, stale: list[str] | None = None) -> str:
    if HubReference.parse(repository) != HubReference(repository):
        raise UnhissError(f"{repository!r} is not a Hub id of the form org/repo")
    if get_token() is None:
        raise UnhissError("publishing needs a Hub login: run `hf auth login` or set HF_TOKEN")
    api = HfApi()
    with hub_errors(repository):
        sdk = "gradio" if kind == "space" else None
        api.create_repo(repository, repo_type=kind, private=private, exist_ok=True, space_sdk=sdk)
        # `private` only counts for a new repository.
        if private and not api.repo_info(repository, repo_type=kind).private:
            raise UnhissError(f"{repository} exists and is public, so nothing was uploaded")
        commit = api.upload_folder(
            repo_id=repository,
            repo_type=kind,
            folder_path=folder,
            delete_patterns=stale,
            commit_message="Publish with unhiss",
        )
    return commit.oid


def _write_pin(entry: Entry, pin: HubPin) -> None:
    document = tomlkit.parse(entry.config_path.read_text("utf-8-sig"))
    document["hub"] = pin.model_dump()
    with replacing(entry.config_path) as partial:
        partial.write_text(tomlkit.dumps(document), encoding="utf-8")
