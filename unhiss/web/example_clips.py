"""The recordings that a visitor can try with one click."""

from dataclasses import dataclass
from pathlib import Path

from unhiss.scoring.pairing import find_pairs


@dataclass(frozen=True)
class Example:
    title: str
    file: Path
    reference: Path | None


def examples() -> list[Example]:
    pairs = find_pairs(Path(__file__).parent / "examples")
    titles = (pair.id.removeprefix("synthetic-").replace("-", " ").capitalize() for pair in pairs)
    noisy = [Example(title, pair.noisy, pair.clean) for title, pair in zip(titles, pairs, strict=True)]
    return [*noisy, Example("Clean, to make worse", pairs[-1].clean, None)]
