"""Cleaning files on disk, one or a folder at a time."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from unhiss.audio import encode, limits
from unhiss.audio.decode import find_audio, open_audio
from unhiss.audio.limits import Samples
from unhiss.enhancers.base import Enhancer
from unhiss.enhancers.pipeline import enhance_blocks
from unhiss.errors import UnhissError

Progress = Callable[[float, float | None], None]
"""Is told the seconds done and, if the file declares it, their total. To cancel, it raises."""

# Half a minute of 16 kHz WAV. A longer file has chunks enough to fill the cores alone.
_SHORT_FILE_BYTES = 1_000_000


def enhance_file(
    enhancer: Enhancer,
    source: Path,
    target: Path,
    *,
    strength: float = 1.0,
    steps: int | None = None,
    seed: int = 0,
    max_seconds: float = limits.MAX_SECONDS,
    progress: Progress = lambda done, total: None,
) -> None:
    """Streams one file through the pipeline. `target` is replaced, but only by a complete result."""
    with open_audio(source, max_seconds) as recording:
        rate = recording.sample_rate

        def reported(blocks: Iterable[Samples]) -> Iterator[Samples]:
            samples = 0
            for block in blocks:
                samples += len(block)
                progress(samples / rate, recording.seconds)
                yield block

        cleaned = enhance_blocks(enhancer, recording.blocks, rate, strength=strength, steps=steps, seed=seed)
        encode.write_audio(target, replace(recording, blocks=reported(cleaned)))


def for_each_file(
    enhancer: Enhancer, sources: Iterable[Path], clean: Callable[[Path, Progress], None]
) -> Generator[tuple[Path, Exception | None]]:
    """Each file in order, with the reason if it failed. Short files are cleaned side by side.

    `clean` must tell its progress to the function that it is given, which stops it once this loop is left.
    """
    left = threading.Event()

    def stop_if_left(done: float, total: float | None) -> None:
        if left.is_set():
            raise UnhissError("stopped")

    def attempt(source: Path) -> tuple[Path, Exception | None]:
        try:
            clean(source, stop_if_left)
        except (UnhissError, OSError) as error:
            return source, error
        return source, None

    try:
        for short, group in groupby(sources, _is_short):
            run = enhancer.map if short else map
            yield from run(attempt, group)
    finally:
        left.set()


def _is_short(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < _SHORT_FILE_BYTES


def plan(sources: Sequence[Path], target: Path) -> dict[Path, Path]:
    """Where each recording goes. They are one file, one folder, or several of either."""
    if missing := [source for source in sources if not source.exists()]:
        raise UnhissError(f"there is no file or folder {missing[0]}")
    first = sources[0]
    if len(sources) == 1 and not first.is_dir():
        jobs = {first: target / cleaned_name(first) if target.is_dir() else target}
        encode.check_writable(jobs[first])
    else:
        jobs = _plan_batch(sources, target)
    originals = {_identity(path) for path in jobs if path.exists()}
    for output in jobs.values():
        if output.exists() and _identity(output) in originals:
            raise UnhissError(f"{output} is an input, and would be lost; choose another output")
    return jobs


def _plan_batch(sources: Sequence[Path], target: Path) -> dict[Path, Path]:
    is_named_as_audio = len(sources) > 1 and target.suffix.lower() in encode.FORMATS
    if not target.is_dir() and (target.exists() or is_named_as_audio):
        raise UnhissError(f"a folder or several files need a folder as the output, and {target} is a file")
    jobs: dict[Path, Path] = {}
    for source in sources:
        if source.is_dir():
            # Several folders keep their names, as they do when copied.
            jobs |= _plan_folder(source, target / source.resolve().name if len(sources) > 1 else target)
        else:
            jobs[source] = target / cleaned_name(source)
    claimed: dict[Path, Path] = {}
    for path, output in jobs.items():
        if (twin := claimed.setdefault(output, path)) != path:
            raise UnhissError(f"{twin} and {path} would both be saved as {output}; rename one")
    return jobs


def _plan_folder(source: Path, target: Path) -> dict[Path, Path]:
    found = find_audio(source)
    results = target.resolve()
    if source.resolve() in results.parents:
        found = [path for path in found if results not in path.resolve().parents]
    if not found:
        raise UnhissError(f"there are no audio files in {source}")
    return {path: target / path.relative_to(source).with_name(cleaned_name(path)) for path in found}


def cleaned_name(source: Path) -> str:
    """The same name if we can write its format. Otherwise talk.mov gives talk.mov.wav."""
    return source.name if source.suffix.lower() in encode.FORMATS else f"{source.name}.wav"


def _identity(path: Path) -> tuple[int, int]:
    """Equal for every name of one file: links, and other letter cases where the disk ignores case."""
    status = path.stat()
    return status.st_dev, status.st_ino
