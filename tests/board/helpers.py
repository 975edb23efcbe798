"""Small suites, submissions and results, and the commands as processes."""

import io
import secrets
import sys
import time
import zipfile

import numpy as np
import soundfile

from unhiss.audio.decode import find_audio, load_mono
from unhiss.board.records import OPERATOR, Result, Submission, pack
from unhiss.board.store import entries, jobs
from unhiss.paths import shipped

RATE = 16_000
COMMAND = [sys.executable, "-m", "unhiss"]


def write_suite(folder, files=3, noise=0.02):
    rng = np.random.default_rng(0)
    for index, path in enumerate(find_audio(shipped("eval/suites/synthetic/clean"))[:files]):
        clean = load_mono(path, RATE)[RATE // 4 :][: 5 * RATE // 4]
        for role, audio in (("clean", clean), ("noisy", clean + noise * rng.standard_normal(len(clean)))):
            (folder / role).mkdir(parents=True, exist_ok=True)
            soundfile.write(folder / role / f"take{index}.wav", audio, RATE)
    rows = [
        f"take{index},{('fan', 'road')[index % 2]},{5 * index},A secret sentence" for index in range(files)
    ]
    (folder / "metadata.csv").write_text("\n".join(["id,noise,snr,text", *rows]))
    return folder


def encoded(audio, rate=RATE, format="WAV"):
    file = io.BytesIO()
    soundfile.write(file, audio, rate, format=format)
    return file.getvalue()


def outputs(suite, noise_left=0.5):
    """What a system would give that leaves this share of the noise."""
    found = {}
    for path in sorted((suite / "noisy").iterdir()):
        noisy, clean = (soundfile.read(suite / role / path.name)[0] for role in ("noisy", "clean"))
        found[path.stem] = clean + noise_left * (noisy - clean)
    return found


def write_zip(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def audio_zip(suite, noise_left=0.5):
    members = {f"{name}.wav": encoded(audio) for name, audio in outputs(suite, noise_left).items()}
    return write_zip(suite.parent / f"{secrets.token_hex(4)}.zip", members)


def made_up_result(ranking, scores=None, flag=None):
    """Stands in for scoring where the test is about something else."""
    unprocessed = np.repeat(
        [[2.0], [0.9], [0.8], [8], [2], [3.3], [2.4], [2.6]], len(ranking.file_ids), axis=1
    )
    scores = unprocessed * 1.05 if scores is None else unprocessed + scores
    mean = dict(zip(ranking.metrics, scores.mean(axis=1).tolist(), strict=True))
    summary = {
        "mean": mean,
        "interval": {name: [value - 0.01, value + 0.01] for name, value in mean.items()},
        "system": {"weights_sha256": None, "steps": None, "seed": 0},
        "efficiency": {"parameters": 1000, "real_time_factor": 0.1, "hardware": "none"},
        "data_sha256": "",
        "floored": 0,
        "flag": flag,
    }
    groups = {"Noise": [("fan", "road")[index % 2] for index in range(len(ranking.file_ids))]}
    return Result(summary, pack(scores), pack(unprocessed), groups)


def add_entry(board, name, ranking=None, upload=None, **result):
    """Queues an entry without the checks. Given `scores` or a `flag`, also finishes it."""
    ranking = ranking or board.rankings()[0]
    id = secrets.token_hex(5)
    submission = Submission(id, name, "audio" if upload else "baseline", "wiener", "", id, OPERATOR)
    entries.add_submission(board.database, submission, [ranking.id], upload, f"token-{id}", board.limits)
    if result:
        jobs.finish(board.database, claim(board, ranking=ranking), made_up_result(ranking, **result))
    return id


def claim(board, lease_seconds=600, ranking=None):
    return jobs.claim(board.database, [(ranking or board.rankings()[0]).id], lease_seconds)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return found
