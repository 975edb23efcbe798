import csv
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from unhiss.cli import main
from unhiss.paths import shipped
from unhiss.scoring.metrics import METRICS

SAVED = Path(__file__).with_name("report-v1.json")


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_unprocessed_test_set_matches_the_reference_scores_file_by_file(real_data, tmp_path):
    data, target = real_data / "voicebank-demand-test", tmp_path / "noisy.json"
    assert (
        main(
            [
                "eval",
                "--model",
                "noisy",
                "--data",
                str(data),
                "--metrics",
                "default,muse",
                "--json",
                str(target),
            ]
        )
        == 0
    )
    report = json.loads(target.read_text())
    assert (report["suite"]["name"], report["count"]) == ("voicebank-demand", 824)
    for ours, theirs in zip(report["files"], read_csv(data / "noisy-scores.csv"), strict=True):
        assert ours == pytest.approx({k: v if k == "id" else float(v) for k, v in theirs.items()}, abs=0.005)


def test_every_format_shows_the_same_figures(command, tmp_path):
    files = {kind: tmp_path / "new" / kind for kind in ("csv", "files-csv", "markdown", "latex")}
    options = [word for kind, path in files.items() for word in (f"--{kind}", path)]
    report, printed = command(
        *["--model", "wiener", "--suite", "synthetic", "--limit", "8", "--metrics", "si_sdr"],
        *["--by", "SNR,noise", "--compare", "--efficiency"],
        *options,
    )
    mean, (low, high) = report["mean"]["si_sdr"], report["interval"]["si_sdr"]
    shown, margin = f"{mean:.2f}", f"{(high - low) / 2:.2f}"
    assert printed.out.startswith("Bundled synthetic suite (text-to-speech): 8 of 16 files\n")
    assert all(text in printed.out for text in ("Unprocessed", shown, f"±{margin}", "by SNR (dB)", "RTF"))
    assert f"| Wiener filter | {shown} ±{margin} |" in files["markdown"].read_text()
    assert rf"Wiener filter & {shown} $\pm${margin} \\" in files["latex"].read_text()
    row = read_csv(files["csv"])[1]
    assert [float(row[key]) for key in ("si_sdr", "si_sdr_low", "si_sdr_high")] == [mean, low, high]
    values = [row["si_sdr"] for row in report["files"]]
    assert [float(row["si_sdr"]) for row in read_csv(files["files-csv"])[8:]] == values
    assert list(report["by"]["snr_db"]) == ["2.5", "7.5"]
    assert report["by"]["noise"]["fan"]["mean"]["si_sdr"] == pytest.approx((values[1] + values[5]) / 2)
    gain = report["comparison"]["difference"]["si_sdr"]["mean"]
    assert gain == pytest.approx(mean - report["unprocessed"]["mean"]["si_sdr"], abs=1e-5)


def test_snr_is_measured_when_no_metadata_gives_it(command, folder):
    report, printed = command("--model", "noisy", "--data", folder, "--metrics", "ssnr", "--by", "snr")
    assert [cells["snr_db"] for cells in report["conditions"].values()] == ["2.5", "12.5", "12.5"]
    assert {label: group["count"] for label, group in report["by"]["snr_db"].items()} == {
        "0 to 5": 1,
        "10 to 15": 2,
    }
    assert "SNR is measured" in printed.out


def test_a_sweep_scores_a_sampler_at_each_count_and_other_models_once(command, folder, tmp_path):
    import torch

    from unhiss.enhancers.checkpoint import save_checkpoint
    from unhiss.enhancers.checkpoint_header import TrainingRecord, file_sha256
    from unhiss.networks import ARCHITECTURES

    torch.manual_seed(0)
    kind, weights = ARCHITECTURES["semsb"], tmp_path / "tiny.safetensors"
    network = kind(kind.config_type(width=32, blocks=1)).requires_grad_(False)
    for parameter in network.parameters():
        parameter += 0.03 * torch.randn_like(parameter)
    save_checkpoint(weights, network, TrainingRecord())
    options = ["--steps", "1,3", "--metrics", "ssnr", "--data", folder, "--limit", "2"]
    (noisy, one, three), printed = command("--model", "noisy", "--model", weights, *options)
    assert [report["system"]["steps"] for report in (noisy, one, three)] == [None, 1, 3]
    assert one["system"]["weights_sha256"] == file_sha256(weights)
    assert one["mean"] != three["mean"]
    assert one["efficiency"]["parameters"] == sum(parameter.numel() for parameter in network.parameters())
    assert three["efficiency"]["macs_per_second"] == pytest.approx(3 * one["efficiency"]["macs_per_second"])
    assert all(text in printed.out for text in ("(1 step)", "(3 steps)", "GMAC/s"))


def test_a_report_of_the_first_format_still_opens_and_compares(command):
    options = [
        "--report",
        SAVED,
        "--model",
        "noisy",
        "--suite",
        "synthetic",
        "--metrics",
        "si_sdr",
        "--compare",
    ]
    (saved, fresh), _ = command(*options, "--limit", "3", "--by", "noise")
    assert fresh["comparison"]["against"] == "Wiener filter"
    difference = fresh["comparison"]["difference"]["si_sdr"]["mean"]
    assert difference == pytest.approx(fresh["mean"]["si_sdr"] - saved["mean"]["si_sdr"], abs=1e-5)
    _, printed = command(*options, "--limit", "2", status=1)
    assert "they differ in the files scored" in printed.err


def test_names_stay_text_in_every_format(command, folder, tmp_path):
    outputs = shutil.copytree(folder / "clean", tmp_path / "=1+1 <b>|\\input{x}_%\x1b")
    (folder / "metadata.csv").write_text("id,kind\na,@SUM(A1)\nb,Bus\nc,bus\n")
    files = {kind: tmp_path / kind for kind in ("csv", "markdown", "latex")}
    options = [word for kind, path in files.items() for word in (f"--{kind}", path)]
    _, printed = command(
        "--enhanced", outputs, "--data", folder, "--metrics", "ssnr", "--by", "kind", *options
    )
    rows = read_csv(files["csv"])
    assert rows[1]["system"] == f"'{outputs.name}"
    assert [row["group"] for row in rows[2::2]] == ["'@SUM(A1)", "Bus"]
    assert r"| =1+1 \<b\>\|\\input{x}\_% |" in files["markdown"].read_text()
    assert (
        r"=1+1 \textless{}b\textgreater{}\textbar{}\textbackslash{}input\{x\}\_\% &"
        in files["latex"].read_text()
    )
    assert "\x1b" not in printed.out


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems refuse such names")
def test_a_file_name_in_a_legacy_encoding_is_scored(command, folder):
    for path in list(folder.glob("*/a.flac")):
        path.rename(path.with_name(os.fsdecode(b"caf\xe9.flac")))
    report, _ = command("--enhanced", folder / "clean", "--data", folder, "--metrics", "ssnr")
    assert report["files"][2] == {"id": "caf\\xe9", "ssnr": 35}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model nonesuch", "no model 'nonesuch'"),
        ("--model noisy --suite nonesuch", "no suite 'nonesuch'"),
        ("--model noisy --data {}/absent", "is not a folder"),
        ("--model noisy --data {} --metrics polqa", "no metric 'polqa'"),
        ("--model noisy --data {} --by speaker", "cannot group by 'speaker'"),
        ("--model noisy --data {} --steps 1,2", "needs a model that samples"),
        ("--model noisy --data {} --seed -1", "seed must be"),
        ("--model noisy --data {} --csv {}", "is a folder"),
        ("--model noisy --data {} --metric-model pesq=x/y", "a model is named for pesq"),
        ("--enhanced {}/clean --suite synthetic", "no output, or more than one, for synthetic_01"),
        ("--report {}/clean/a.flac", "not JSON"),
    ],
)
def test_a_mistake_ends_in_one_line(command, folder, options, message):
    report, printed = command(*(word.replace("{}", str(folder)) for word in options.split()), status=1)
    assert report is None and message in printed.err and printed.err.count("\n") == 1


def test_every_published_figure_has_a_source_and_a_known_metric():
    rows = read_csv(shipped("eval/published.csv"))
    figures = rows[0].keys() - {"system", "test_set", "parameters", "gmacs_per_second", "source", "note"}
    assert figures <= METRICS.keys()
    assert all(row["source"] and [float(row[key]) for key in figures if row[key]] for row in rows)
    assert len({(row["system"], row["test_set"]) for row in rows}) == len(rows)
