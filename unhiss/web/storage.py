"""Where visitors' audio lives, how much of it we take, and when it is deleted."""

import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

KEEP_MINUTES = 60
MAX_UPLOAD_MB = 500
_SWEEP_SECONDS = 60
# Gradio puts uploads in this folder, and serves whatever is in it to anyone who knows the name.
_FOLDER_VARIABLE = "GRADIO_TEMP_DIR"


@contextmanager
def visitor_storage() -> Iterator[None]:
    """Gives Gradio a folder that only this user can read, swept while the block runs and then deleted."""
    stop = threading.Event()
    with tempfile.TemporaryDirectory(prefix="unhiss-", ignore_cleanup_errors=True) as folder:
        os.environ[_FOLDER_VARIABLE] = str(Path(folder).resolve())

        def keep_sweeping() -> None:
            while not stop.wait(_SWEEP_SECONDS):
                sweep(Path(folder))

        threading.Thread(target=keep_sweeping, daemon=True).start()
        try:
            yield
        finally:
            stop.set()
            del os.environ[_FOLDER_VARIABLE]


def sweep(root: Path) -> None:
    """Deletes each file, and each folder that nothing was added to, once its time is up."""
    for path in root.iterdir():
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > KEEP_MINUTES * 60 - _SWEEP_SECONDS:
                (shutil.rmtree if path.is_dir() else os.remove)(path)


def new_folder(parent: Path | None = None) -> Path:
    """A folder whose name nobody can guess."""
    folder = (parent or Path(os.environ[_FOLDER_VARIABLE])) / secrets.token_hex(16)
    folder.mkdir()
    return folder


def url(path: Path) -> str:
    return f"gradio_api/file={quote(path.as_posix())}"
