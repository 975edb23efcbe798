"""Where shipped data and the user's state live."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent


def shipped(relative: str) -> Path:
    """A data file or folder, named by its place in the checkout, such as "models/amusepp"."""
    in_wheel = _PACKAGE / "_data"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / relative


def home() -> Path:
    """The folder for state and caches. It may not exist yet."""
    return Path(os.environ.get("UNHISS_HOME") or platformdirs.user_data_dir("unhiss")).expanduser()
