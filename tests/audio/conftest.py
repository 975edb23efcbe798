import av
import numpy as np
import pytest

from unhiss.enhancers.base import Enhancer


class Scaling(Enhancer):
    """Multiplies by a gain, and remembers what it was given."""

    name = title = "scaling"

    def __init__(self, gain=1.0, chunk_seconds=8.0):
        self.gain, self.chunk_seconds, self.calls, self.seeds = gain, chunk_seconds, [], []

    def __call__(self, audio, *, steps=None, seed=0):
        self.calls.append(audio.copy())
        self.seeds.append(seed)
        return audio * np.float32(self.gain(audio) if callable(self.gain) else self.gain)


@pytest.fixture(scope="session")
def scaling():
    return Scaling


@pytest.fixture(scope="session")
def voice():
    """Makes a buzz with a gliding pitch and harmonics up to Nyquist, sounding for half of each 0.5 s."""

    def make(seconds, rate=16_000):
        time = np.arange(round(seconds * rate)) / rate
        phase = 2 * np.pi * np.cumsum(200 + 30 * np.sin(3 * time)) / rate
        buzz = sum(np.sin(k * phase) / k for k in range(1, min(rate // 480, 70)))
        return (0.2 * buzz * np.clip(-4 * np.sin(4 * np.pi * time), 0, 1)).astype(np.float32)

    return make


@pytest.fixture(scope="session")
def hiss():
    return lambda shape, level=0.02: (np.random.default_rng(0).standard_normal(shape) * level).astype("f")


@pytest.fixture(scope="session")
def decibels():
    """The power of one signal over that of another."""
    return lambda a, b: 10 * np.log10((np.mean(np.square(a, dtype="d")) + 1e-30) / np.mean(np.square(b)))


@pytest.fixture(scope="session")
def save_with_ffmpeg():
    """Writes mono audio as other programs do, without going through our encoder."""

    def save(path, audio, rate, container, codec, video=False):
        with path.open("wb") as file, av.open(file, "w", container) as output:
            picture = output.add_stream("mpeg4", 5, width=32, height=32) if video else None
            if audio is not None:
                sound = output.add_stream(codec, rate, layout="mono")
                frame = av.AudioFrame.from_ndarray(audio[None], "flt", "mono")
                frame.sample_rate, frame.pts = rate, 0
                output.mux(sound.encode(frame) + sound.encode(None))
            if picture:
                black = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), format="rgb24")
                output.mux(picture.encode(black) + picture.encode(None))
        return path

    return save
