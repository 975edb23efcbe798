"""Keeps the C library from handing memory back between one step and the next."""

import ctypes
import platform

# Parameters of glibc's mallopt.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3


def keep_freed_memory() -> None:
    """By default each large array is mapped and faulted in afresh, which can take a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_TRIM_THRESHOLD, 2**30)
        # The heaps of other threads than the first go by this alone.
        mallopt(_TOP_PAD, 64 * 2**20)
