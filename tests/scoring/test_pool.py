import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

from unhiss.errors import UnhissError
from unhiss.scoring.metrics import score_pair
from unhiss.scoring.metrics.signals import Unscorable
from unhiss.scoring.pool import DaskPool, score_isolated


def test_only_the_tasks_that_crash_are_lost(pool):
    tasks = [partial(os._exit, 1) if number in (1, 2) else partial(abs, -number) for number in range(6)]
    assert list(pool.run(tasks)) == [0, None, None, 3, 4, 5]
    assert list(pool.run([partial(abs, -7)])) == [7]


def test_a_server_can_score_from_several_threads(pair):
    clean, noisy = pair
    with ThreadPoolExecutor(3) as threads:
        scores = list(
            threads.map(lambda audio: score_isolated(clean, audio, ["pesq"]), [noisy, clean, noisy])
        )
    assert scores == [score_pair(clean, audio, ["pesq"]) for audio in (noisy, clean, noisy)]
    with pytest.raises(Unscorable, match="too short"):
        score_isolated(clean[:3000], noisy[:3000], ["pesq"])


def test_workers_end_when_their_parent_is_killed():
    script = (
        "import os; from unhiss.scoring.pool import ScoringPool; "
        "pool = ScoringPool(1); print(*pool.run([os.getpid]), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    deadline = time.monotonic() + 60
    with pytest.raises(psutil.NoSuchProcess):
        while time.monotonic() < deadline:
            if worker.status() == psutil.STATUS_ZOMBIE:
                raise psutil.NoSuchProcess(worker.pid)
            time.sleep(0.1)


@pytest.mark.parametrize("address", ["bad://127.0.0.1:1", "127.0.0.1"])
def test_a_malformed_cluster_address_is_refused(address):
    with pytest.raises(UnhissError, match="no Dask scheduler"):
        DaskPool(address)
