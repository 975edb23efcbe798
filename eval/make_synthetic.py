"""Makes the bundled suite and the demo's examples: text-to-speech voices, synthesised noise and rooms.

Run `pip install piper-tts`, then `python eval/make_synthetic.py` from an installed checkout. Another
processor may give slightly different audio, so raise the version in suites/synthetic.toml when you commit
new files, and paste in the fingerprint that this prints.
"""

import csv
import os
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from scipy import signal

from unhiss.audio import degrade
from unhiss.audio.resample import resample
from unhiss.scoring.metrics import score_pair
from unhiss.scoring.metrics.signals import SAMPLE_RATE, Samples, as_heard
from unhiss.scoring.suites import hash_ids, load_suite

ROOT = Path(__file__).resolve().parents[1]
SUITE = ROOT / "eval/suites/synthetic"
EXAMPLES = ROOT / "unhiss/web/examples"
# Both were trained on public-domain recordings: LJ Speech and LibriVox.
VOICES = ("ljspeech", "john")
SNRS_DB = (2.5, 7.5, 12.5, 17.5)
SENTENCES = (
    "The ferry leaves the harbour just after sunrise.",
    "She folded the map and put it in her coat.",
    "Fresh snow covered the path to the old bridge.",
    "Please switch off the lights when you go.",
    "A small dog was asleep beside the kitchen door.",
    "We should measure the shelf before we cut it.",
    "The orchestra played until the garden grew dark.",
    "His sister keeps bees behind the village school.",
    "Strong coffee helps me think in the morning.",
    "They painted the fence a bright shade of yellow.",
    "The next train stops at every station.",
    "Nobody noticed the parcel under the stairs.",
    "Thick fog rolled over the northern hills.",
    "I would rather walk than wait for the bus.",
    "The baker sold her last loaf before noon.",
    "Check the oil and the tyres before a long journey.",
)
EXAMPLE_CLIPS = (
    (
        "synthetic-babble",
        "ljspeech",
        "babble",
        7.5,
        0,
        "This voice is synthetic, and so is the crowd behind it.",
    ),
    ("synthetic-hiss", "john", "hiss", 7.5, 0, "An old tape hisses through every pause of this short story."),
    (
        "synthetic-fan-in-a-room",
        "ljspeech",
        "fan",
        5,
        0.6,
        "The fan is running, and the walls of the hall echo.",
    ),
)
CHATTER = (
    "I told them that the meeting had been moved to another day, but nobody seemed to have heard about it.",
    "When the weather improves we might drive down to the coast and stay with friends for the weekend.",
    "There was hardly anything left on the menu, so we shared a bowl of soup and some bread and cheese.",
)


@cache
def load_voice(name: str):
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from piper import PiperVoice

    onnxruntime.set_seed(0)
    model = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    return PiperVoice.load(
        *(hf_hub_download("rhasspy/piper-voices", file) for file in (model, f"{model}.json"))
    )


@cache
def speak(voice: str, text: str) -> Samples:
    chunks = list(load_voice(voice).synthesize(text))
    speech = np.concatenate([chunk.audio_float_array for chunk in chunks])
    return resample(speech, chunks[0].sample_rate, SAMPLE_RATE)


def babble(length: int, rng: np.random.Generator) -> Samples:
    """Twelve talkers, each one of the voices played a little higher or lower."""
    talkers = [speak(voice, text) for voice in VOICES for text in CHATTER] * 2
    shifted = (
        resample(talker, SAMPLE_RATE, int(SAMPLE_RATE * rng.uniform(0.88, 1.14))) for talker in talkers
    )
    crowd = np.sum([degrade.loop_to_length(talker, length, rng) for talker in shifted], axis=0)
    return degrade.reverberate(crowd, degrade.synthetic_room(0.7, SAMPLE_RATE, rng), wet=1)


def hiss(length: int, rng: np.random.Generator) -> Samples:
    return degrade.coloured_noise(length, 0.5, rng)


def fan(length: int, rng: np.random.Generator) -> Samples:
    """Rushing air that flutters with the blades, over the motor's hum."""
    phase = 2 * np.pi * np.arange(length) / SAMPLE_RATE
    hum = sum(np.sin(100 * harmonic * phase + rng.uniform(0, 6)) / harmonic for harmonic in range(1, 7))
    return degrade.coloured_noise(length, 1.4, rng) * (1 + 0.2 * np.sin(23 * phase)) + 0.6 * hum


def traffic(length: int, rng: np.random.Generator) -> Samples:
    """Steady rumble, and the tyres of one passing car."""
    tyres = signal.lfilter(*signal.butter(1, (500, 1500), "bandpass", fs=SAMPLE_RATE), hiss(length, rng))
    passing = 1 / (1 + ((np.arange(length) - rng.uniform(0.2, 0.8) * length) / (0.6 * SAMPLE_RATE)) ** 2)
    return degrade.coloured_noise(length, 2, rng) + 2.5 * tyres * passing


NOISES = {"babble": babble, "fan": fan, "hiss": hiss, "traffic": traffic}


def write_pair(
    folder: Path, name: str, voice: str, noise: str, snr_db: float, rt60: float, text: str
) -> None:
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    clean = np.pad(degrade.noise_at_snr(speak(voice, text), 1, 24), SAMPLE_RATE // 4)
    # A studio's own faint noise, as real references have: several metrics misbehave on digital silence.
    clean += degrade.noise_at_snr(degrade.coloured_noise(len(clean), 1, rng), 1, 72)
    heard = degrade.reverberate(clean, degrade.synthetic_room(rt60, SAMPLE_RATE, rng)) if rt60 else clean
    noisy = heard + degrade.noise_at_snr(NOISES[noise](len(clean), rng), degrade.power(heard), snr_db)
    for role, audio in (("clean", clean), ("noisy", noisy)):
        (folder / role).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / role / f"{name}.flac", as_heard(audio), SAMPLE_RATE, compression_level=1.0)


def write_suite() -> None:
    """Every noise at every SNR, with both voices and one room for each noise and each SNR."""
    rows = [("id", "voice", "noise", "snr_db", "rt60", "text")]
    for index, text in enumerate(SENTENCES):
        level, noise = divmod(index, len(NOISES))
        voice, rt60 = VOICES[(level + noise) % 2], 0.5 if noise == (0, 2, 3, 1)[level] else 0
        rows.append((f"synthetic_{index + 1:02}", voice, list(NOISES)[noise], SNRS_DB[level], rt60, text))
        write_pair(SUITE, *rows[-1])
    with (SUITE / "metadata.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def print_fingerprint() -> None:
    suite = load_suite(SUITE)
    print(f'[fingerprint]\nids_sha256 = "{hash_ids(suite.ids)}"\n\n[fingerprint.si_sdr]')
    for clip in map(suite.load, suite.ids[::5]):
        print(f"{clip.id} = {score_pair(clip.clean, clip.noisy, ['si_sdr'])['si_sdr']:.2f}")


if __name__ == "__main__":
    write_suite()
    for example in EXAMPLE_CLIPS:
        write_pair(EXAMPLES, *example)
    print_fingerprint()
