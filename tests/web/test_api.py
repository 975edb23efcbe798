import os
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import soundfile
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

import unhiss
from unhiss.errors import UnhissError
from unhiss.web import sources, storage


def connect(address, folder):
    return Client(address, verbose=False, download_files=folder, analytics_enabled=False)


@pytest.fixture(scope="module")
def client(address, tmp_path_factory):
    client = connect(address, tmp_path_factory.mktemp("downloads"))
    yield client
    client.close()


def test_only_the_audio_is_required(client):
    endpoints = client.view_api(print_info=False, return_format="dict")["named_endpoints"]
    parameters = endpoints["/enhance"]["parameters"]
    defaults = {each["parameter_name"]: each["parameter_default"] for each in parameters[1:]}
    assert defaults == {"model": "amusepp", "strength": 1, "steps": None}
    assert [each["parameter_has_default"] for each in parameters] == [False, True, True, True]


def test_enhance_keeps_the_format_and_equals_the_library(client, saved, speech):
    audio = np.stack([speech[1], speech[0]], axis=1)
    path = saved("take.flac", audio, 22_050, subtype="PCM_24")
    result = client.predict(handle_file(path), "semsb", 0.8, 3, api_name="/enhance")
    info = soundfile.info(result)
    assert (Path(result).name, info.subtype, info.samplerate) == ("take-clean.flac", "PCM_24", 22_050)
    expected = unhiss.enhance(audio, 22_050, "semsb", strength=0.8, steps=3)
    np.testing.assert_allclose(soundfile.read(result)[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("audio", "settings", "message"),
    [
        ([0.1, np.nan], {"model": "wiener"}, "not finite"),
        ([0.1], {}, "weights of amusepp are missing"),
        ([0.1], {"model": "wiener", "strength": 2}, "strength must be from 0 to 1"),
        ([0.1], {"model": "semsb", "steps": 51}, "at most 50 steps"),
        ([0.1], {"model": "<b>"}, "&lt;b&gt;"),
    ],
)
def test_mistakes_come_back_in_words(client, saved, audio, settings, message):
    with pytest.raises(AppError, match=message):
        client.predict(handle_file(saved("a.wav", audio, subtype="FLOAT")), **settings, api_name="/enhance")


def test_a_visitor_cannot_name_a_file_of_the_server(client, address, small_catalogue, saved):
    weights = small_catalogue / "models/semsb/model.safetensors"
    with pytest.raises(AppError, match="not a Hub id"):
        client.predict(handle_file(saved("a.wav", [0.1])), str(weights), api_name="/enhance")
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(address + storage.url(weights))


def test_the_page_has_limits_of_its_own(address, saved, monkeypatch):
    monkeypatch.setattr(sources, "_MAX_SAMPLES", 48_000)
    assert sources.take_in(saved("mono.wav", np.zeros(32_000))).seconds == 2
    with pytest.raises(UnhissError, match=r"limit of 1\.5 seconds"):
        sources.take_in(saved("stereo.wav", np.zeros((32_000, 2))))
    monkeypatch.setattr(storage, "MAX_UPLOAD_MB", 0.01)
    with pytest.raises(UnhissError, match="larger than the limit"):
        sources.take_in(saved("mono.wav", np.zeros(32_000)))


def test_eight_visitors_at_once_each_get_their_own(address, tmp_path, saved, speech, held_wiener):
    takes = [np.roll(speech[1], 1000 * number) for number in range(8)]
    clients, jobs = [connect(address, tmp_path / "downloads") for _ in takes], []
    for number, (client, take) in enumerate(zip(clients, takes, strict=True)):
        (tmp_path / str(number)).mkdir()
        path = saved(f"{number}/same name.wav", take)
        jobs.append(client.submit(handle_file(path), "wiener", api_name="/enhance"))
    assert b"unhiss" in urllib.request.urlopen(address).read()
    assert not any(job.done() for job in jobs)
    held_wiener.set()
    for client, job, take in zip(clients, jobs, takes, strict=True):
        cleaned = soundfile.read(job.result())[0]
        np.testing.assert_allclose(cleaned, unhiss.enhance(take, 16_000, "wiener"), atol=1e-4)
        client.close()


def test_app_py_serves_on_the_given_port_and_leaves_no_audio_behind(tmp_path, saved):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    (tmp_path / "temporary").mkdir()
    environment = os.environ | {"GRADIO_SERVER_PORT": str(port), "TMPDIR": str(tmp_path / "temporary")}
    command = [sys.executable, Path(__file__).parents[2] / "app.py"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True) as app:
        try:
            assert any(f"http://127.0.0.1:{port}" in line for line in app.stdout)
            client = connect(f"http://127.0.0.1:{port}", tmp_path / "downloads")
            client.predict(handle_file(saved("secret.wav", np.zeros(99))), "noisy", api_name="/enhance")
            client.close()
            assert list((tmp_path / "temporary").rglob("secret*"))
        finally:
            app.send_signal(signal.SIGTERM)
        app.communicate()
    assert app.returncode == 0
    assert not list((tmp_path / "temporary").rglob("secret*"))
