"""Telling a path from a Hub id on the command line."""

from pathlib import Path

from unhiss.enhancers.checkpoint_header import WEIGHTS_FILE
from unhiss.enhancers.hub import HubReference
from unhiss.errors import UnhissError


def file_or_hub_id(text: str) -> Path | str:
    path = Path(text).expanduser()
    if (path / WEIGHTS_FILE).is_file():
        return path / WEIGHTS_FILE
    if path.is_dir():
        raise UnhissError(f"{text} holds no {WEIGHTS_FILE}; a folder of audio is submitted as a zip")
    if path.is_file():
        return path
    if HubReference.parse(text) and path.suffix not in {".safetensors", ".zip", ".pt", ".pth"}:
        return text
    raise UnhissError(f"there is no file {text}")
