"""From a finished run's measurements to its report."""

import hashlib
from collections.abc import Mapping, Sequence

from unhiss.errors import UnhissError
from unhiss.scoring.metadata import SNR_COLUMN, TEXT_COLUMN
from unhiss.scoring.metrics import SCORER_VERSION, Measurement
from unhiss.scoring.report import DECIMALS, Report, Row, Scores, summarise
from unhiss.scoring.run import Run
from unhiss.scoring.statistics import frechet_distance


def assemble_report(run: Run) -> Report:
    ids = [name for name in run.suite.ids if name in run.outputs]
    if not ids:
        name, reason = min(run.left_out.items())
        raise UnhissError(f"no file of {run.suite.info.title} can be scored; {name}: {reason}")
    outputs = {name: run.outputs[name].measurement for name in ids}
    snr_measured = bool(run.snr_db) and not any(SNR_COLUMN in run.suite.metadata[name] for name in ids)
    return Report(
        **dict(_scores(outputs, run.inputs, run.names)),
        scorer_version=SCORER_VERSION,
        system=run.system.info,
        suite=run.suite.info,
        complete=len(run.suite.ids) == run.suite.info.size,
        data_sha256=hashlib.sha256("".join(name + run.sha256[name] for name in ids).encode()).hexdigest(),
        metric_models=dict(run.models),
        efficiency=run.system.efficiency([result.cost for result in run.outputs.values() if result.cost]),
        left_out=dict(sorted(run.left_out.items())),
        unprocessed=_scores({name: run.inputs[name] for name in ids}, run.inputs, run.names),
        conditions={name: _condition(run, name, snr_measured) for name in ids},
        snr_measured=snr_measured,
    )


def _scores(
    outputs: Mapping[str, Measurement], inputs: Mapping[str, Measurement], names: Sequence[str]
) -> Scores:
    rows = [_row(name, output, inputs[name], names) for name, output in outputs.items()]
    summary = summarise(rows)
    mean = summary.mean | ({"fad": _fad(list(outputs.values()))} if "fad" in names else {})
    return Scores(
        count=summary.count,
        mean={name: mean[name] for name in names},
        interval=summary.interval,
        files=rows,
        floored={name: output.fault for name, output in outputs.items() if output.fault},
    )


def _row(file_id: str, output: Measurement, unprocessed: Measurement, names: Sequence[str]) -> Row:
    scores = dict(output.scores)
    if "si_sdri" in names:
        scores["si_sdri"] = scores["si_sdr"] - unprocessed.scores["si_sdr"]
    rounded = {name: round(scores[name], DECIMALS) for name in names if name in scores}
    return {"id": file_id, **rounded, **({"words": output.words} if "wer" in names else {})}


def _fad(outputs: Sequence[Measurement]) -> float:
    if len(outputs) < 2:
        raise UnhissError("fad compares two sets of files, and needs at least two in each")
    clean, processed = zip(*((output.clean_embedding, output.embedding) for output in outputs), strict=True)
    return round(frechet_distance(clean, processed), DECIMALS)


def _condition(run: Run, name: str, snr_measured: bool) -> dict[str, str]:
    """Without the transcript, which for a private suite is a reference."""
    cells = {column: cell for column, cell in run.suite.metadata[name].items() if column != TEXT_COLUMN}
    return cells | ({SNR_COLUMN: f"{round(run.snr_db[name], 1) + 0:g}"} if snr_measured else {})
