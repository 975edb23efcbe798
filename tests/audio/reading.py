import numpy as np

from unhiss.audio.decode import open_audio


def read_audio(source):
    """The whole recording as (samples, channels), and its rate."""
    with open_audio(source) as recording:
        return np.concatenate(list(recording.blocks)), recording.sample_rate
