import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Read once, when anything first imports Triton.


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNHISS_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real audio, which is not part of the repository."""
    folder = os.environ.get("UNHISS_TEST_DATA")
    if not folder:
        pytest.skip("UNHISS_TEST_DATA does not name a folder of real audio")
    return Path(folder)
