"""The kernels on machines unlike this one. Each test needs a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import unhiss

ROOT = Path(unhiss.__file__).parent.parent

COMPARE = """
import copy, torch
from concurrent.futures import ThreadPoolExecutor
from unhiss.mamba.layer import Mamba2
from unhiss.networks.layers import Conv, NormAct
from unhiss.networks.matse import SelfAttention

torch.manual_seed(0)
torch.set_num_threads(2)
modules = [Mamba2(12, 16, 2, 4), Conv(16, 8, 3), SelfAttention(8)] * GRADIENTS
for module in *modules, NormAct(16):
    u = torch.randn(2, 16, 140, 12 if isinstance(module, Mamba2) else 8, requires_grad=GRADIENTS)
    def run(layer, u):
        y = layer(u)
        return [y, *torch.autograd.grad(y.sin().sum(), [u, *layer.parameters()])] if GRADIENTS else [y]
    expected = run(copy.deepcopy(module).double(), u.double())
    with ThreadPoolExecutor(3) as threads:
        for found in threads.map(lambda _: run(module, u), range(12)):
            for a, b in zip(found, expected):
                assert (a - b).abs().max() < 1e-3 * b.abs().max()
# Numba's simplest pool is then left out.
torch.set_num_threads(1)
with ThreadPoolExecutor(3) as threads:
    for found in threads.map(lambda _: run(module, u), range(12)):
        assert (found[0] - expected[0]).abs().max() < 1e-3
"""


def python(code, cwd=ROOT, **variables):
    inherited = {
        key: value for key, value in os.environ.items() if not key.startswith(("NUMBA", "UNHISS_B", "OMP"))
    }
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=cwd, env=inherited | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_generic_processor_with_the_thread_pool_that_aborts_when_shared(tmp_path):
    code = f"GRADIENTS = True\n{COMPARE}\nfrom unhiss.mamba.cpu.simd import LANES; print(LANES)"
    settings = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_THREADING_LAYER": "workqueue",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    assert python(code, **settings).strip() == "8"


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache is elsewhere")
def test_a_read_only_install_caches_in_the_users_folder(tmp_path):
    shutil.copytree(ROOT / "unhiss", tmp_path / "unhiss", ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not bind root, but nobody can make a folder where a file lies.
    (tmp_path / "unhiss/mamba/cpu/__pycache__").touch()
    settings = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}
    first, second = (python(f"GRADIENTS = False\n{COMPARE}", tmp_path, **settings) for _ in range(2))
    assert f"data saved to '{tmp_path / 'cache'}" in first
    assert "data loaded" in second
    assert "data saved" not in second


@pytest.mark.skipif(sys.platform != "linux", reason="quotas are Linux's")
def test_threads_follow_a_containers_quota():
    code = """
import builtins, io, os, torch
real_open, real_exists = builtins.open, os.path.exists
quota = "/sys/fs/cgroup/cpu.max"
builtins.open = lambda p, *a, **k: io.StringIO("100000 100000") if p == quota else real_open(p, *a, **k)
os.path.exists = lambda path: path == quota or real_exists(path)
torch.set_num_threads(64)

import numba
from unhiss.mamba.backend import limit_threads
from unhiss.mamba.layer import Mamba2
limit_threads()
Mamba2(16, 16, 2, 8)(torch.randn(4, 9, 16))
print(torch.get_num_threads(), numba.get_num_threads())
"""
    assert python(code).split() == ["1", "1"]
