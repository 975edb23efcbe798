import signal
import time
from contextlib import suppress

import pytest

from unhiss.termination import interrupted_by_sigterm


def test_a_request_that_is_swallowed_still_ends_the_block():
    with pytest.raises(KeyboardInterrupt), interrupted_by_sigterm():
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        time.sleep(10)
    assert signal.alarm(0) == 0


def test_cleaning_up_is_not_interrupted_again():
    done = []
    with pytest.raises(KeyboardInterrupt), interrupted_by_sigterm():
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            try:
                raise OSError
            except OSError:
                time.sleep(1.2)
            done.append("cleaned")
    assert done == ["cleaned"]
