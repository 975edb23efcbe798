"""Times every model on every case through every interface asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from unhiss.bench.clock import best_of
from unhiss.bench.interfaces import INTERFACES
from unhiss.bench.recordings import Case, Recordings


@dataclass(frozen=True)
class Row:
    interface: str
    model: str
    cold: float
    """The first call, on the first case."""
    warm: dict[str, float]
    """The best of the later calls, for each case that the interface takes."""


def cases_for(lengths: Sequence[float]) -> list[Case]:
    return [Case(seconds, *form) for form in ((16_000, 1), (48_000, 2)) for seconds in sorted(set(lengths))]


def measure(
    interfaces: Sequence[str],
    models: Sequence[str],
    cases: Sequence[Case],
    recordings: Recordings,
    uncompiled: bool,
) -> Iterator[Row]:
    for name in interfaces:
        for model in models:
            with INTERFACES[name](model, recordings, uncompiled) as interface:
                if taken := list(filter(interface.takes, cases)):
                    cold = interface.seconds(taken[0])
                    warm = {str(case): best_of(partial(interface.seconds, case)) for case in taken}
                    yield Row(name, model, cold, warm)
