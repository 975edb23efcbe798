"""Scores the catalogue's models into leaderboard/results/, from which every new board starts."""

import argparse
import sys
from pathlib import Path


def make_results(models: list[str], suite_names: list[str], data: Path | None) -> None:
    from tqdm import tqdm

    from unhiss.board import shipped_results
    from unhiss.enhancers.catalogue import catalogue, load_enhancer
    from unhiss.errors import UnhissError
    from unhiss.scoring.report import Report
    from unhiss.scoring.runner import evaluate, retimed
    from unhiss.scoring.suites import BUNDLED_SUITE, MAIN_SUITE, load_suite

    if unknown := [name for name in models if name not in catalogue()]:
        raise UnhissError(f"{unknown[0]} is none of {', '.join(catalogue())}")
    for name in suite_names or (BUNDLED_SUITE, MAIN_SUITE):
        suite = load_suite(name, data if name == MAIN_SUITE else None)
        if suite.info.name != name:
            raise UnhissError(f"{data or name} is not a copy of a suite in eval/suites/")
        for model in catalogue():
            path = shipped_results.results_folder() / name / f"{model}.json"
            if not models or model in models:
                with tqdm(total=len(suite.ids), desc=model, leave=False, disable=None) as bar:
                    report = evaluate(
                        load_enhancer(model),
                        suite,
                        progress=lambda done, _: bar.update(done - bar.n),
                        resume=True,
                    )
                print(path, *(f"{metric}={value:.4f}" for metric, value in report.mean.items()))
            elif path.is_file():
                # The board plots the speeds against each other, so they must all come from one machine.
                report = retimed(Report.load_all(path)[0], load_enhancer(model), suite)
            else:
                continue
            shipped_results.write(report, suite, shipped_results.results_folder())


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from unhiss.errors import UnhissError

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="default: the whole catalogue")
    parser.add_argument(
        "--data", type=Path, metavar="DIR", help="a local copy of the VoiceBank+DEMAND test set"
    )
    parser.add_argument(
        "--suite", action="append", default=[], help="default: synthetic and voicebank-demand"
    )
    arguments = parser.parse_args()
    try:
        make_results(arguments.models, arguments.suite, arguments.data)
    except UnhissError as error:
        sys.exit(f"make_results: {error}")
