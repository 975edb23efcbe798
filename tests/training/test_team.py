"""Runs that several processes share: on a CPU's cores by default, and under torchrun."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from ipaddress import ip_address

import psutil
import pytest
import torch

from tests.training.runs import TINY, TINY_BRIDGE, history, last_weights, options, train
from unhiss.cli import main
from unhiss.cores import available_cores, thread_limits

pytestmark = pytest.mark.skipif(available_cores() < 2, reason="needs two cores")


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setenv("UNHISS_BACKEND", "cpu")
    for name, value in thread_limits(2).items():
        monkeypatch.setenv(name, value)
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(threads)


def test_any_number_of_processes_learns_the_same(mixable, tmp_path):
    # This term is a mean over the crops with speech, which the processes may not have equally many of.
    plain, halved = "recipe.losses.perceptual=0", "recipe.batch=1"
    assert train(mixable, tmp_path / "team", 3, plain) == 0
    assert torch.get_num_threads() == 2
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone", "--local-addr=127.0.0.1"]
    run = ["train", "musepp", *options(mixable, tmp_path / "torchrun", 3, *TINY, plain, halved)]
    subprocess.run([sys.executable, *torchrun, "-m", "unhiss", *run], check=True, timeout=300)
    torch.set_num_threads(1)
    assert train(mixable, tmp_path / "one", 3, plain) == 0
    assert train(mixable, tmp_path / "half", 3, plain, halved) == 0

    one, half = last_weights(tmp_path / "one"), last_weights(tmp_path / "half")
    for name in ("team", "torchrun"):
        assert (last_weights(tmp_path / name) - one).norm() < 0.2 * (half - one).norm()
        assert history(tmp_path / name)[0]["audio_hours"] == history(tmp_path / "one")[0]["audio_hours"]


def test_a_team_carries_rows_along_the_bridge(mixable, tmp_path):
    assert main(["train", "semsb-paired", *options(mixable, tmp_path, 4, *TINY_BRIDGE)]) == 0
    (entry,) = history(tmp_path)
    assert entry["audio_hours"] * 3600 == pytest.approx(4)


@pytest.fixture
def running(paired, tmp_path):
    """An endless run that has finished a round, and the process that helps it."""
    run = options(paired, tmp_path, 10**9, *TINY, "recipe.steps_per_round=2")
    command = [sys.executable, "-m", "unhiss", "train", "musepp", *run]
    # A shell's background job ignores Ctrl-C, and would hand that down.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = psutil.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=heed_ctrl_c
    )
    try:
        deadline = time.monotonic() + 120
        while not (tmp_path / "model.safetensors").exists():
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        (helper,) = (child for child in process.children() if child.net_connections())
        yield process, helper
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_ctrl_c_ends_the_whole_team_which_kept_to_this_machine(running):
    process, helper = running
    sockets = [*process.net_connections(), *helper.net_connections()]
    assert all(ip_address(socket.laddr.ip).is_loopback for socket in sockets)
    os.killpg(process.pid, signal.SIGINT)
    errors = process.communicate(timeout=30)[1]
    assert (process.returncode, errors.splitlines()[-1]) == (130, "unhiss: stopped")
    assert "Traceback" not in errors


def test_a_killed_helper_stops_the_run_with_one_line(running):
    process, helper = running
    helper.kill()
    errors = process.communicate(timeout=30)[1]
    assert process.returncode == 1
    assert errors.splitlines()[-1].startswith("unhiss: one of the training processes failed")


def test_no_helper_outlasts_a_killed_run(running):
    process, helper = running
    process.kill()
    process.communicate(timeout=30)  # Returns once no process holds the other end of the pipe.
    assert not helper.is_running() or helper.status() == psutil.STATUS_ZOMBIE


@pytest.mark.skipif(sys.platform != "linux", reason="reads the threads' names from /proc")
def test_no_thread_of_the_process_group_outlasts_a_run():
    """One that still holds a tensor when Python ends aborts the process, now and then."""
    script = """
import pathlib, torch
from unhiss.training import distributed
def threads():
    return sum("gloo" in path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm"))
with distributed.joined():
    torch.optim.AdamW([torch.zeros(1, requires_grad=True)])
    assert threads()
assert not threads()
"""
    launch = {"TORCHELASTIC_RUN_ID": "1", "RANK": "0", "WORLD_SIZE": "1", "UNHISS_BACKEND": "cpu"}
    address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | launch | address, check=True, timeout=120)
