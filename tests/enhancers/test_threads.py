import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st

import unhiss
from unhiss.cli import main
from unhiss.enhancers.batch import for_each_file
from unhiss.enhancers.catalogue import load_enhancer
from unhiss.enhancers.threads import side_by_side


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@given(cores=st.sampled_from([1, 2, 3, 9, 16]), count=st.integers(0, 40))
def test_results_keep_their_order_and_the_cores_are_not_overbooked(cores, count):
    torch.set_num_threads(cores)
    done = list(side_by_side(lambda i: (i, threading.get_ident(), torch.get_num_threads()), range(count)))
    assert [i for i, *_ in done] == list(range(count))
    assert sum({thread: threads for _, thread, threads in done}.values()) <= cores
    with ThreadPoolExecutor(1) as new_thread:
        assert new_thread.submit(torch.get_num_threads).result() == torch.get_num_threads() == cores


def test_two_pieces_run_at_once_and_may_nest():
    both = threading.Barrier(2, timeout=30)

    def work(piece):
        both.wait()
        return list(side_by_side(str, piece))

    assert list(side_by_side(work, [[1, 2], [3, 4]])) == [["1", "2"], ["3", "4"]]


def test_an_endless_stream_is_read_only_a_little_ahead():
    stream = itertools.count()
    assert list(itertools.islice(side_by_side(str, stream), 3)) == ["0", "1", "2"]
    assert next(stream) < 10


def test_an_error_comes_after_the_results_before_it():
    results = side_by_side(lambda i: 1 / i, [2, 1, 0, 4])
    assert [next(results), next(results)] == [0.5, 1]
    with pytest.raises(ZeroDivisionError):
        next(results)


@pytest.mark.parametrize("model", ["musepp", "semsb"])
@pytest.mark.parametrize("shape", [(400_000,), (30_000, 3)])
def test_the_result_does_not_depend_on_the_cores(model, shape):
    audio = np.random.default_rng(0).normal(0, 0.1, shape)
    on_two = unhiss.enhance(audio, 16_000, model, steps=2)
    torch.set_num_threads(1)
    np.testing.assert_allclose(on_two, unhiss.enhance(audio, 16_000, model, steps=2), atol=1e-5)


def test_each_file_of_a_folder_comes_out_as_it_would_alone(tmp_path, capsys):
    rng = np.random.default_rng(0)
    clips = {
        f"{i}.wav": rng.normal(0, 0.1, size) for i, size in enumerate([9000, 4000, 300_000, 20_000, 700])
    }
    (tmp_path / "in").mkdir()
    for name, clip in clips.items():
        soundfile.write(tmp_path / "in" / name, clip, 16_000, "FLOAT")
    (tmp_path / "in/35.wav").write_text("no audio")
    assert main(["enhance", str(tmp_path / "in"), "-o", str(tmp_path / "out"), "--model", "semsb"]) == 1
    assert f"unhiss: {tmp_path / 'in/35.wav'} is not audio" in capsys.readouterr().err
    for name, clip in clips.items():
        found = soundfile.read(tmp_path / "out" / name)[0]
        np.testing.assert_allclose(found, unhiss.enhance(clip, 16_000, "semsb"), atol=1e-5)


def test_leaving_a_folder_stops_the_file_that_is_under_way(tmp_path):
    quick, endless = tmp_path / "quick", tmp_path / "endless"
    started, stopped, give_up = threading.Event(), threading.Event(), threading.Event()
    quick.touch()
    endless.touch()

    def clean(source, tell):
        try:
            while source == endless and not give_up.wait(0.01):
                started.set()
                tell(0, None)
        except unhiss.UnhissError:
            stopped.set()

    with closing(for_each_file(load_enhancer("semsb"), [quick, endless], clean)) as outcomes:
        assert next(outcomes) == (quick, None)
        assert started.wait(30)
    was_stopped = stopped.wait(30)
    give_up.set()
    assert was_stopped
