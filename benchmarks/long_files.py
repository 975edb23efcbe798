"""Shows that `unhiss enhance` takes time in step with a file's length, and no more memory."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from unhiss import DEFAULT_MODEL
from unhiss.audio.decode import find_audio, load_mono
from unhiss.paths import shipped
from unhiss.scoring.efficiency import describe_hardware

RATE = 48_000


def write_recording(path: Path, minutes: float) -> None:
    """Mono: the bundled suite's noisy speech over and over, with hiss up to 24 kHz."""
    files = find_audio(shipped("eval/suites/synthetic/noisy"))
    speech, rng = np.concatenate([load_mono(file, RATE) for file in files]), np.random.default_rng(0)
    samples = round(minutes * 60 * RATE)
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for start in range(0, samples, len(speech)):
            part = speech[: samples - start]
            file.write(part + 0.003 * rng.standard_normal(len(part)))


def measure(folder: Path, minutes: float, model: str) -> np.ndarray:
    """Wall seconds, CPU seconds and peak resident MB of the whole command."""
    source, target = folder / "noisy.wav", folder / "clean.wav"
    write_recording(source, minutes)
    command = [
        sys.executable,
        "-m",
        "unhiss",
        "enhance",
        source,
        "-o",
        target,
        "--model",
        model,
        "--overwrite",
    ]
    began = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    wall = time.perf_counter() - began
    if status or soundfile.info(target).frames != soundfile.info(source).frames:
        sys.exit("the command failed, or changed the length")
    unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return np.array([wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--minutes", type=float, nargs=2, default=[3, 30], metavar=("SHORT", "LONG"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # Compiling the kernels on a first run would flatter both ratios.
        measure(Path(folder), 0.05, arguments.model)
        short, long = (measure(Path(folder), minutes, arguments.model) for minutes in arguments.minutes)
    print(f"{arguments.model} at 48 kHz on {describe_hardware()}")
    print(f"{'':>10}{'wall s':>10}{'CPU s':>10}{'peak MB':>10}")
    labels = [f"{minutes:g} min" for minutes in arguments.minutes] + ["ratio"]
    for label, row in zip(labels, (short, long, long / short), strict=True):
        print(f"{label:>10}" + "".join(f"{figure:10.2f}" for figure in row))


if __name__ == "__main__":
    main()
