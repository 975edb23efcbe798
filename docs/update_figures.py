"""Rewrites the figures in the model cards and the README from the shipped weights and their results.

Run leaderboard/make_results.py first.
"""

import argparse
import re
from pathlib import Path

from unhiss.board.shipped_results import results_folder
from unhiss.enhancers.catalogue import catalogue, load_enhancer
from unhiss.enhancers.checkpoint import load_checkpoint
from unhiss.scoring.report import Report
from unhiss.scoring.suites import MAIN_SUITE

README = Path(__file__).resolve().parents[1] / "README.md"
CARD_DECIMALS = {"pesq": 3, "stoi": 3, "estoi": 3, "si_sdr": 2, "ssnr": 2, "csig": 2, "cbak": 2, "covl": 2}
CURVE_STEPS = (1, 2, 5, 10, 50)

Rows = dict[str, list[str]]
"""A table row's later cells, by how its first cell starts."""


def with_rows(text: str, rows: Rows) -> str:
    """Only the first row that starts so is changed, since later tables reuse some names."""
    for start, cells in rows.items():
        row = re.search(rf"^(\| {re.escape(start)}(?!\w)[^|]*\|).*$", text, re.MULTILINE)
        if row is None:
            raise SystemExit(f"no table row starts with {start}")
        text = f"{text[: row.end(1)]} {' | '.join(cells)} |{text[row.end() :]}"
    return text


def card_rows(model: str, report: Report) -> Rows:
    checkpoint = load_checkpoint(catalogue()[model].folder)
    if checkpoint.sha256 != report.system.weights_sha256:
        raise SystemExit(f"the results of {model} are of other weights; run leaderboard/make_results.py")
    enhancer, training = load_enhancer(model), checkpoint.training
    per = "16 kHz audio and step" if report.system.steps else "16 kHz audio"
    widths = {metric: (high - low) / 2 for metric, (low, high) in report.interval.items()}
    return {
        "Size": [f"{enhancer.parameter_count:,} parameters"],
        "Cost": [f"{enhancer.macs_per_second(steps=1) / 1e9:.2f} GMAC per second of {per}"],
        "Training": [
            f"{training.steps:,} steps on {training.audio_hours:.0f} h of mixtures, "
            f"in {training.core_hours:.2f} hours of one CPU core"
        ],
        "SHA-256": [f"`{checkpoint.sha256}`"],
        "This model": [f"{report.mean[metric]:.{places}f}" for metric, places in CARD_DECIMALS.items()],
        "95% interval": [f"±{widths[metric]:.{places}f}" for metric, places in CARD_DECIMALS.items()],
    }


def curve_rows(model: str, valid: Path) -> Rows:
    from unhiss.training.corpus import open_corpus
    from unhiss.training.data import validation_conditions
    from unhiss.training.plan import make_plan
    from unhiss.training.validation import Validation

    conditions = validation_conditions(open_corpus(str(valid)), make_plan(model).recipe)
    validation, enhancer = Validation({"noisy": conditions["noisy"]}), load_enhancer(model)
    scores = {steps: validation.score(enhancer, steps)["noisy"] for steps in CURVE_STEPS}
    return {
        str(steps): [f"{value:.{CARD_DECIMALS[metric]}f}" for metric, value in row.items()]
        for steps, row in scores.items()
    }


def readme_row(report: Report) -> list[str]:
    assert report.efficiency
    return [
        f"{report.efficiency.parameters / 1e6:.2f} M",
        f"{report.mean['pesq']:.2f}",
        f"{report.mean['stoi']:.3f}",
        f"{report.mean['si_sdr']:.1f}",
        f"{report.efficiency.real_time_factor:.3f}",
    ]


def updated_pages(valid: Path | None = None) -> dict[Path, str]:
    pages = {README: README.read_text(encoding="utf-8")}
    for model, entry in catalogue().items():
        if entry.is_baseline:
            continue
        (report,) = Report.load_all(results_folder() / MAIN_SUITE / f"{model}.json")
        rows = card_rows(model, report)
        if valid and report.system.steps:
            rows |= curve_rows(model, valid)
        card = entry.folder / "README.md"
        pages[card] = with_rows(card.read_text(encoding="utf-8"), rows)
        pages[README] = with_rows(pages[README], {f"[`{model}`]": readme_row(report)})
    return pages


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--valid", type=Path, metavar="DIR", help="validation audio, to measure SE-MSB's step curves too"
    )
    for path, text in updated_pages(parser.parse_args().valid).items():
        path.write_text(text, encoding="utf-8")
