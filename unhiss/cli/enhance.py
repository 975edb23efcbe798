"""Clean a recording, or every recording in a folder."""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from unhiss import DEFAULT_MODEL
from unhiss.errors import UnhissError
from unhiss.termination import interrupted_by_sigterm

if TYPE_CHECKING:
    from unhiss.enhancers.batch import Progress

_SECONDS_BAR = "{desc} {percentage:3.0f}%|{bar}| {n:.0f} s of audio [{elapsed}<{remaining}]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", type=Path, nargs="+", metavar="IN", help="audio or video files, or folders")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="OUT",
        help="a file, whose ending picks the format, or a folder",
    )
    parser.add_argument(
        "--model",
        default=DEFAULT_MODEL,
        help="a name from `unhiss models`, a checkpoint, or org/repo[@revision] (default: %(default)s)",
    )
    parser.add_argument(
        "--strength", type=float, default=1.0, help="from 0, untouched, to 1, fully cleaned (the default)"
    )
    parser.add_argument("--steps", type=int, help="sampling steps, for models that sample")
    parser.add_argument("--seed", type=int, default=0, help="for models that sample (default: 0)")
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")


@interrupted_by_sigterm()  # So that the unfinished file is removed.
def run(arguments: argparse.Namespace) -> int:
    from unhiss.enhancers.batch import plan
    from unhiss.enhancers.pipeline import check_settings

    check_settings(arguments.strength, arguments.steps, arguments.seed)
    output = Path(arguments.output).expanduser()
    if arguments.output.endswith(("/", "\\")):
        output.mkdir(parents=True, exist_ok=True)
    jobs = plan(arguments.inputs, output)
    first = arguments.inputs[0]
    if len(arguments.inputs) == 1 and not first.is_dir():
        _clean(first, jobs[first], arguments, lambda done, total: None)
        return 0
    cleaned = _clean_all(jobs, arguments)
    print(f"Cleaned {cleaned} of {len(jobs)} files into {output}")
    return 0 if cleaned == len(jobs) else 1


def _clean_all(jobs: dict[Path, Path], arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from unhiss.enhancers.batch import for_each_file
    from unhiss.enhancers.catalogue import load_enhancer

    # A wrong model is one mistake, not one for each file.
    enhancer, cleaned, pause = load_enhancer(arguments.model), 0, _redraw_seconds()
    waiting = [source for source, target in jobs.items() if arguments.overwrite or not target.exists()]
    if kept := len(jobs) - len(waiting):
        print(
            f"unhiss: the output exists for {kept} of the files; pass --overwrite to replace it",
            file=sys.stderr,
        )
    outcomes = for_each_file(
        enhancer, waiting, lambda source, tell: _clean(source, jobs[source], arguments, tell)
    )
    bar = tqdm(outcomes, total=len(waiting), unit="file", leave=False, delay=pause, mininterval=pause)
    with closing(outcomes), bar:
        for source, error in bar:
            if error:
                reason = str(error).removeprefix(source.name)
                bar.write(f"unhiss: {source}{': ' * (reason == str(error))}{reason}", file=sys.stderr)
            cleaned += error is None
    return cleaned


def _redraw_seconds() -> float:
    """A terminal gets a live bar, and a log a line now and then."""
    return 0.2 if sys.stderr.isatty() else 5


def _clean(source: Path, target: Path, arguments: argparse.Namespace, tell: Progress) -> None:
    from tqdm import tqdm

    from unhiss.enhancers.batch import enhance_file
    from unhiss.enhancers.catalogue import load_enhancer

    if target.exists() and not arguments.overwrite:
        raise UnhissError(f"{target} exists; pass --overwrite to replace it")
    enhancer = load_enhancer(arguments.model)
    target.parent.mkdir(parents=True, exist_ok=True)
    pause = _redraw_seconds()
    with tqdm(desc=source.name, bar_format=_SECONDS_BAR, delay=pause, mininterval=pause, leave=False) as bar:

        def show(done: float, total: float | None) -> None:
            tell(done, total)
            bar.total = total and max(total, done)
            bar.update(done - bar.n)

        settings = {name: getattr(arguments, name) for name in ("strength", "steps", "seed")}
        enhance_file(enhancer, source, target, progress=show, **settings)
