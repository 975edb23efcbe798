"""Per-file results on disk as they come, so that a run that stops need not start again."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from unhiss.paths import home
from unhiss.scoring.metrics import Measurement


@dataclass(frozen=True)
class Cost:
    """What enhancing one file took."""

    seconds: float
    audio_seconds: float
    memory_mb: float = 0
    gpu_mb: float = 0


@dataclass(frozen=True)
class Result:
    """One system on one file."""

    key: str
    """A hash of the audio and the transcript that went in, so that a changed file is scored again."""
    measurement: Measurement
    cost: Cost | None = None


_RESULT = TypeAdapter(Result)


class Journal:
    """`identity` is everything else on which the results depend. With None, nothing is read or kept."""

    def __init__(self, identity: object) -> None:
        name = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        self._path = None if identity is None else home() / "scores" / f"{name[:32]}.jsonl"
        self._results: dict[str, Result] = {}
        for line in self._path.read_bytes().splitlines() if self._path and self._path.exists() else []:
            # A kill can cut a line short.
            with suppress(ValidationError):
                result = _RESULT.validate_json(line)
                self._results[result.key] = result

    def get(self, key: str) -> Result | None:
        return self._results.get(key)

    def add(self, result: Result) -> None:
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab", buffering=0) as file:
                file.write(b"\n" + _RESULT.dump_json(result))

    def discard(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)
