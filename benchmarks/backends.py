"""Times `unhiss.enhance` on the kernels and on the reference, beside this machine's matmul rate."""

import os
import sys
import timeit
from functools import partial

import numpy as np
import torch

import unhiss
from unhiss.audio.decode import find_audio, load_mono
from unhiss.enhancers.catalogue import catalogue
from unhiss.paths import shipped

RATE, SECONDS = 16_000, 10


def main(models: list[str]) -> None:
    clips = [load_mono(path, RATE) for path in find_audio(shipped("eval/suites/synthetic/noisy"))]
    audio = np.concatenate(clips)[: SECONDS * RATE]
    square = torch.randn(2048, 2048)
    gflops = 2 * 2048**3 / 1e9 / min(timeit.repeat(lambda: square @ square, number=1, repeat=5))
    print(f"{torch.get_num_threads()} threads, matmul at {gflops:.0f} GFLOP/s, {SECONDS} s of audio\n")
    print("| Model | Real-time factor | With the reference | Speed-up | Largest difference |")
    print("|---|---|---|---|---|")
    for model in models:
        run = partial(unhiss.enhance, audio, RATE, model=model)
        outputs, factors = [], []
        for backend in ("cpu", "reference"):
            os.environ["UNHISS_BACKEND"] = backend
            outputs.append(run())
            factors.append(min(timeit.repeat(run, number=1, repeat=5)) / SECONDS)
        fast, plain = factors
        difference = np.abs(outputs[0] - outputs[1]).max()
        print(f"| `{model}` | {fast:.4f} | {plain:.4f} | {plain / fast:.1f} | {difference:.0e} |")


if __name__ == "__main__":
    main(sys.argv[1:] or [name for name, entry in catalogue().items() if not entry.is_baseline])
