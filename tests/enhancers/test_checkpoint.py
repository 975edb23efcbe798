import argparse
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from safetensors import safe_open

from tests.enhancers.fixtures import TINY, tiny_network
from unhiss.cli import main
from unhiss.enhancers.catalogue import load_enhancer
from unhiss.enhancers.checkpoint import TrainingRecord, load_checkpoint, save_checkpoint
from unhiss.enhancers.neural import NeuralEnhancer
from unhiss.errors import UnhissError
from unhiss.networks import ARCHITECTURES

AUDIO = np.random.default_rng(0).standard_normal((2, 4000), dtype=np.float32) / 10


def rewrite(path, change):
    tensors = safetensors.torch.load(path.read_bytes())
    with safe_open(path, "pt") as file:
        description = json.loads(file.metadata()["unhiss"])
    change(tensors, description, next(iter(sorted(tensors))))
    path.write_bytes(safetensors.torch.save(tensors, {"unhiss": json.dumps(description)}))


def refusal(path):
    with pytest.raises(UnhissError) as caught:
        load_checkpoint(path)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("kind", ARCHITECTURES.values())
@pytest.mark.parametrize("half", [False, True])
def test_the_file_alone_rebuilds_the_network(kind, half, tmp_path):
    network = kind(kind.config_type())
    record = TrainingRecord(hours=1.5, core_hours=3, steps=9, audio_hours=20)
    save_checkpoint(tmp_path / "model.safetensors", network, record, half=half)
    loaded = load_checkpoint(tmp_path)
    assert (loaded.training, loaded.network.config) == (record, network.config)
    for key, value in network.state_dict().items():
        assert torch.equal(loaded.network.state_dict()[key], value.half().float() if half else value)
    for (_, rebuilt), (_, original) in zip(
        loaded.network.named_buffers(), network.named_buffers(), strict=True
    ):
        assert torch.equal(rebuilt, original)


def test_a_checkpoint_of_format_1_still_loads():
    loaded = load_checkpoint(Path(__file__).with_name("format1.safetensors"))
    assert (loaded.network.config.width, loaded.training.steps) == (4, 7)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda tensors, _, key: tensors.pop(key), "lacks 1 of"),
        (lambda tensors, _, key: tensors.update({"odd\nname": torch.zeros(1)}), "no place for 1"),
        (lambda tensors, _, key: tensors[key].view(-1)[:1].fill_(torch.nan), "NaN"),
        (lambda tensors, _, key: tensors.update({key: tensors[key].double() + 1e300}), "infinite"),
        (lambda tensors, _, key: tensors.update({key: tensors[key].int()}), "int32"),
        (lambda _, said, key: said["config"].update(width=16), "shape"),
        (lambda _, said, key: said["config"].update(width=10**9), "width"),
        (lambda _, said, key: said["config"].update(head_size=3), "config"),
        (lambda _, said, key: said["config"].update(colour="red"), "colour"),
        (lambda _, said, key: said.update(architecture="os.system"), "none of"),
        (lambda _, said, key: said.update(format=2), "newer unhiss"),
        (lambda _, said, key: said.update(format="one"), "damaged"),
        (lambda _, said, key: said.pop("training"), "training"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(make_checkpoint, change, reason):
    path = make_checkpoint()
    rewrite(path, change)
    assert reason in refusal(path)


def test_nothing_is_built_for_a_config_that_the_weights_do_not_fill(make_checkpoint, monkeypatch):
    path = make_checkpoint()
    rewrite(path, lambda _, said, key: said["config"].update(width=1024, blocks=24, expand=4))
    sizes = {True: [0], False: [0]}
    hook = torch.nn.modules.module.register_module_parameter_registration_hook(
        lambda _, name, parameter: sizes[parameter.is_meta].append(parameter.numel())
    )
    with hook:
        assert "lacks" in refusal(path)
    assert sum(sizes[True]) > 10**8 and sum(sizes[False]) < 10**6


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_other_files_are_named_for_what_they_are(tmp_path):
    path = tmp_path / "model.safetensors"
    assert "no such file" in refusal(path)
    for content, reason in [
        (b"", "empty"),
        (pickle.dumps(Trap(tmp_path / "ran")), "pickle"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        (b"<!doctype html>", "not a safetensors"),
        ((10**8).to_bytes(8, "little") + b"{", "header"),
        (safetensors.torch.save({"weight": torch.ones(1)}), "unhiss convert"),
    ]:
        path.write_bytes(content)
        assert reason in refusal(path)
    torch.save(tiny_network().state_dict(), path)
    assert "pickle" in refusal(path)
    assert not (tmp_path / "ran").exists()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(share=st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_is_refused(make_checkpoint, share):
    path = make_checkpoint()
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    assert "not a usable checkpoint" in refusal(path)


@pytest.mark.parametrize(("value", "half"), [(torch.nan, False), (1e6, True)])
def test_bad_weights_never_replace_a_good_file(make_checkpoint, value, half):
    path = make_checkpoint()
    good = path.read_bytes()
    network = tiny_network()
    next(network.parameters()).data.fill_(value)
    with pytest.raises(UnhissError, match="NaN or infinite"):
        save_checkpoint(path, network, TrainingRecord(), half=half)
    assert path.read_bytes() == good


def test_a_model_is_loaded_once_until_its_file_changes(make_checkpoint):
    first = load_enhancer(make_checkpoint())
    assert load_enhancer(first.name) is first
    assert load_enhancer(make_checkpoint(seed=1)).weights_sha256 != first.weights_sha256


def test_missing_weights_are_an_error(tiny_entry):
    tiny_entry()
    with pytest.raises(UnhissError, match="weights of tiny are missing"):
        load_enhancer("tiny")
    with pytest.raises(UnhissError, match=r"no model 'runs/model\.safetensors': give one of tiny"):
        load_enhancer("runs/model.safetensors")


def test_sampling_depends_on_the_seed_alone():
    enhancer = NeuralEnhancer(tiny_network(steps=3), "tiny")
    expected = [enhancer(AUDIO, seed=seed) for seed in range(4)]
    assert not np.array_equal(expected[0], expected[1])
    assert not np.array_equal(expected[0], enhancer(AUDIO, steps=2))
    np.testing.assert_array_equal(enhancer(AUDIO[1:])[0], expected[0][1])
    with ThreadPoolExecutor(4) as threads:
        np.testing.assert_array_equal(
            list(threads.map(lambda seed: enhancer(AUDIO, seed=seed), range(4))), expected
        )


@pytest.mark.parametrize(
    "save",
    [
        torch.save,
        lambda weights, path: torch.save(
            {"generator": {f"module.{k}": v for k, v in weights.items()}, "epoch": 3}, path
        ),
        lambda weights, path: safetensors.torch.save_file(weights, path),
    ],
)
def test_convert_keeps_the_weights(tiny_entry, tmp_path, save):
    tiny_entry(presets={"deep": {"network": TINY | {"blocks": 2}, "recipe": {"objective": "rollout"}}})
    network = tiny_network(blocks=2, width=12)
    save(network.state_dict(), tmp_path / "mine.pt")
    command = [
        "convert",
        str(tmp_path / "mine.pt"),
        "--model",
        "tiny",
        "--preset",
        "deep",
        "--set",
        "width=12",
    ]
    assert main(command) == 0
    np.testing.assert_array_equal(
        load_enhancer(tmp_path / "mine.safetensors")(AUDIO), NeuralEnhancer(network, "")(AUDIO)
    )
    assert main(command) == 1, "an existing output is not overwritten unasked"


def test_convert_runs_no_code_and_guesses_nothing(tiny_entry, tmp_path, capsys):
    tiny_entry()
    for content, reason in [
        (Trap(tmp_path / "ran"), "more than weights"),
        ({"model": tiny_network().state_dict(), "args": argparse.Namespace()}, "more than weights"),
        ([1, 2], "no state dict"),
        (tiny_network(width=12).state_dict(), "shape"),
    ]:
        torch.save(content, tmp_path / "mine.pt")
        assert main(["convert", str(tmp_path / "mine.pt"), "--model", "tiny"]) == 1
        assert reason in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"hub_configs", "mine.pt"}
