"""Score models, or their saved outputs, on a test suite."""

import argparse
from pathlib import Path

from unhiss import DEFAULT_MODEL


def add_arguments(parser: argparse.ArgumentParser) -> None:
    systems = parser.add_argument_group("what to score; each may be given several times")
    for kind, value, text in (
        ("model", "M", f"a name from `unhiss models`, a checkpoint, or org/repo (default: {DEFAULT_MODEL})"),
        ("enhanced", "DIR", "a folder of any system's outputs, named after the suite's files"),
        ("report", "FILE", "a report saved with --json, to show or compare without scoring again"),
    ):
        systems.add_argument(
            f"--{kind}", action=_AddSystem, dest="systems", const=kind, metavar=value, help=text
        )
    systems.add_argument(
        "--steps", type=_counts, metavar="N[,N]", help="sampling steps; several make a sweep"
    )
    systems.add_argument(
        "--seed", type=int, default=0, metavar="N", help="for models that sample (default: 0)"
    )

    data = parser.add_argument_group("on what")
    data.add_argument("--suite", metavar="S", help="a suite's name (default: voicebank-demand, from the Hub)")
    data.add_argument(
        "--data", type=_path, metavar="DIR", help="a folder to score on, or to make --suite from"
    )
    data.add_argument("--limit", type=_count, metavar="N", help="only the first N files")
    data.add_argument(
        "--export", type=_path, metavar="DIR", help="write the suite's audio there and score nothing"
    )

    results = parser.add_argument_group("what to show")
    results.add_argument(
        "--metrics",
        type=_words,
        action="extend",
        metavar="A,B",
        help="default (pesq, stoi, estoi, si_sdr, ssnr, csig, cbak, covl), si_sdri, muse, dnsmos, wer, "
        "speaker_sim, fad or all",
    )
    results.add_argument(
        "--metric-model",
        type=_metric_model,
        action="append",
        default=[],
        metavar="METRIC=ID",
        help="another Hub id or folder for wer, speaker_sim or fad",
    )
    results.add_argument(
        "--by",
        type=_words,
        action="extend",
        default=[],
        metavar="COLUMN",
        help="snr, or a column of metadata.csv",
    )
    results.add_argument(
        "--compare", action="store_true", help="paired differences from the first system, or from unprocessed"
    )
    results.add_argument("--efficiency", action="store_true", help="size, speed and memory")
    for option, text in (
        ("json", "the report; a list of them for several systems"),
        ("csv", "the tables"),
        ("files-csv", "every file's scores"),
        ("markdown", "the tables"),
        ("latex", "the tables"),
    ):
        results.add_argument(f"--{option}", type=_path, metavar="FILE", help=f"write {text} (- for stdout)")

    running = parser.add_argument_group("how")
    workers = running.add_mutually_exclusive_group()
    workers.add_argument(
        "--jobs", type=_count, metavar="N", help="scoring processes (default: one for each core)"
    )
    workers.add_argument("--cluster", metavar="ADDRESS", help="score on this Dask scheduler's workers")
    running.add_argument("--fresh", action="store_true", help="neither resume nor reuse unprocessed scores")


def run(arguments: argparse.Namespace) -> None:
    from unhiss.cli._eval import run_evaluation

    arguments.systems = arguments.systems or [("model", DEFAULT_MODEL)]
    run_evaluation(arguments)


class _AddSystem(argparse.Action):
    """Keeps systems of every kind in the order given, since the others are compared with the first."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        value: object,
        option: str | None = None,
    ) -> None:
        namespace.systems = [*(namespace.systems or []), (self.const, value)]


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def _counts(text: str) -> list[int]:
    return list(dict.fromkeys(_count(word.strip()) for word in text.split(",")))


def _metric_model(text: str) -> tuple[str, str]:
    metric, _, model = text.partition("=")
    if not model:
        raise argparse.ArgumentTypeError("write it as METRIC=ID, such as wer=openai/whisper-tiny")
    return metric.strip().lower(), model
