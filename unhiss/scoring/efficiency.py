"""What a model costs, and the hardware on which that was measured."""

import platform
import re
import sys
import threading
from pathlib import Path
from typing import Any, Self

import psutil

from unhiss.cores import available_cores


class PeakMemory:
    """This process's highest resident memory during a block, sampled 50 times a second.

    The system's own high-water mark never falls, so it would charge a model for the one before it.
    """

    def __enter__(self) -> Self:
        self.megabytes = self.gpu_megabytes = 0.0
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._sample, daemon=True)
        self._sampler.start()
        if cuda := _cuda_in_use():
            cuda.reset_peak_memory_stats()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._sampler.join()
        if cuda := _cuda_in_use():
            self.gpu_megabytes = cuda.max_memory_allocated() / 1e6

    def _sample(self) -> None:
        process = psutil.Process()
        while True:
            self.megabytes = max(self.megabytes, process.memory_info().rss / 1e6)
            if self._done.wait(0.02):
                return


def describe_hardware() -> str:
    """The processor, the cores that this process may use, and the GPU if a model is on one."""
    cpuinfo = Path("/proc/cpuinfo")
    named = (
        re.search(r"^model name\s*: (.+)", cpuinfo.read_text(), re.MULTILINE) if cpuinfo.exists() else None
    )
    cores = available_cores()
    model = named[1] if named else platform.processor() or platform.machine()
    processor = f"{model}, {cores} core{'s' * (cores > 1)}"
    cuda = _cuda_in_use()
    return f"{cuda.get_device_name()}; {processor}" if cuda else processor


def _cuda_in_use() -> Any:
    # Baselines run without torch, and measuring them must not import it.
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_initialized() else None
