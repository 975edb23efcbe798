"""How many cores this process may really use."""

import loky


def available_cores() -> int:
    """Counts the affinity mask and a container's CPU quota, which `os.cpu_count` ignores."""
    return int(loky.cpu_count())


def thread_limits(count: int) -> dict[str, str]:
    """The variables that torch and NumPy's BLAS read as a process starts."""
    libraries = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM")
    return {f"{library}_THREADS": str(count) for library in libraries}
