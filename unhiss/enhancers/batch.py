"""Cleaning files on disk, one or a folder at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from unhiss.audio import encode, limits
from unhiss.audio.decode import find_audio, open_audio
from unhiss.audio.limits import Samples
from unhiss.enhancers.base import Enhancer
from unhiss.enhancers.pipeline import enhance_blocks
from unhiss.errors import UnhissError

Progress = Callable[[float, float | None], None]
"""Is told the seconds done and, if the file declares it, their total. To cancel, it raises."""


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


def plan(source: Path, target: Path) -> dict[Path, Path]:
    """Where each recording of a file or a folder goes."""
    if not source.exists():
        raise UnhissError(f"there is no file or folder {source}")
    if source.is_dir():
        jobs = _plan_folder(source, target)
    else:
        jobs = {source: target / cleaned_name(source) if target.is_dir() else target}
        encode.check_writable(jobs[source])
    originals = {_identity(path) for path in jobs if path.exists()}
    for output in jobs.values():
        if output.exists() and _identity(output) in originals:
            raise UnhissError(f"{output} is an input, and would be lost; choose another output")
    return jobs


def _plan_folder(source: Path, target: Path) -> dict[Path, Path]:
    if target.exists() and not target.is_dir():
        raise UnhissError(f"{source} is a folder, so the output must be one too, but {target} is a file")
    found = find_audio(source)
    results = target.resolve()
    if source.resolve() in results.parents:
        found = [path for path in found if results not in path.resolve().parents]
    if not found:
        raise UnhissError(f"there are no audio files in {source}")
    jobs = {path: target / path.relative_to(source).with_name(cleaned_name(path)) for path in found}
    for path in found:
        if cleaned_name(path) != path.name and (twin := path.with_name(cleaned_name(path))) in jobs:
            raise UnhissError(f"{path} and {twin} would both be saved as {jobs[path]}; rename one")
    return jobs


def cleaned_name(source: Path) -> str:
    """The same name if we can write its format. Otherwise talk.mov gives talk.mov.wav."""
    return source.name if source.suffix.lower() in encode.FORMATS else f"{source.name}.wav"


def _identity(path: Path) -> tuple[int, int]:
    """Equal for every name of one file: links, and other letter cases where the disk ignores case."""
    status = path.stat()
    return status.st_dev, status.st_ino
