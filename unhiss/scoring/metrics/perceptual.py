"""PESQ, STOI and ESTOI from the `pesq` and `pystoi` packages, kept within what those can bear."""

import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import mtrand
from numpy.typing import NDArray

from unhiss.scoring.metrics.signals import SAMPLE_RATE, Samples, Unscorable, is_silent, speech_pieces

PESQ_FLOOR = 1.0
# pesq overruns its arrays past 50 utterances, and its detector cannot find that many in 15 s.
PESQ_PIECE_SECONDS = 15
# pystoi takes about 1 GB for ten minutes.
STOI_PIECE_SECONDS = 300
_STOI_RATE = 10_000
_STOI_SHORTEST = int(0.4 * SAMPLE_RATE)
_PYSTOI_TOO_SHORT = 1e-5
_BLOCK = 128
_global_random = threading.Lock()


def wideband_pesq(clean: Samples, processed: Samples) -> float:
    if len(clean) < SAMPLE_RATE // 4:
        raise Unscorable("too short for PESQ, which needs 0.25 s")
    scores = [_pesq_of_piece(*piece) for piece in speech_pieces(clean, processed, PESQ_PIECE_SECONDS)]
    return _mean_of_defined(scores, "PESQ finds no speech in the reference")


def _pesq_of_piece(clean: Samples, processed: Samples) -> float | None:
    from pesq import PesqError, pesq

    if is_silent(processed):
        return PESQ_FLOOR
    score = pesq(SAMPLE_RATE, clean, processed, "wb", PesqError.RETURN_VALUES)
    if score == PesqError.NO_UTTERANCES_DETECTED:
        return None
    if score < 0:
        raise Unscorable(f"PESQ failed with code {score}")
    return PESQ_FLOOR if math.isnan(score) else float(score)


class Intelligibility:
    """STOI and ESTOI of one pair, which share pystoi's resampling."""

    def __init__(self, clean: Samples, processed: Samples) -> None:
        if len(clean) < _STOI_SHORTEST:
            raise Unscorable("too short for STOI, which needs 0.4 s of speech")
        pieces = speech_pieces(clean, processed, STOI_PIECE_SECONDS)
        self._pieces = [(_to_stoi_rate(x), _to_stoi_rate(y)) for x, y in pieces]

    def score(self, extended: bool) -> float:
        from pystoi import stoi

        with _repeatable_dither(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Not enough STFT frames")
            scores = [float(stoi(x, y, _STOI_RATE, extended)) for x, y in self._pieces]
        defined = [None if score == _PYSTOI_TOO_SHORT else score for score in scores]
        return _mean_of_defined(defined, "too short for STOI, which needs 0.4 s of speech")


def _to_stoi_rate(audio: Samples) -> NDArray[np.float64]:
    """What pystoi's resampler gives, four times faster as a matrix product."""
    padded = np.pad(audio.astype(np.float64), (_BLOCK // 2, _BLOCK // 2 + -len(audio) % _BLOCK))
    blocks = np.ascontiguousarray(sliding_window_view(padded, 2 * _BLOCK)[::_BLOCK])
    return (blocks @ _block_resampler()).ravel()[: math.ceil(len(audio) * _STOI_RATE / SAMPLE_RATE)]


@cache
def _block_resampler() -> NDArray[np.float64]:
    """How the resampler maps a block, with the half block that its filter reaches on each side."""
    from pystoi.utils import resample_oct

    responses = resample_oct(np.eye(2 * _BLOCK), _STOI_RATE, SAMPLE_RATE)
    return np.ascontiguousarray(responses[len(responses) // 4 : -len(responses) // 4].T)


@contextmanager
def _repeatable_dither() -> Iterator[None]:
    """ESTOI dithers from NumPy's global generator, which decides the score where the output is silent."""
    with _global_random:
        callers = mtrand.get_bit_generator()
        mtrand.set_bit_generator(np.random.SFC64(0))
        try:
            yield
        finally:
            mtrand.set_bit_generator(callers)


def _mean_of_defined(scores: list[float | None], otherwise: str) -> float:
    defined = [score for score in scores if score is not None]
    if not defined:
        raise Unscorable(otherwise)
    return sum(defined) / len(defined)
