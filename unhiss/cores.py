"""How many cores this process may really use."""

import loky


def available_cores() -> int:
    """Counts the affinity mask and a container's CPU quota, which `os.cpu_count` ignores."""
    return int(loky.cpu_count())
