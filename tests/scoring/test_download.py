"""The real Hub client against a loopback server. It reads HF_ENDPOINT on import, so each run is a process."""

import hashlib
import io
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow
import pyarrow.parquet
import pytest
import soundfile

from unhiss.paths import shipped
from unhiss.scoring.suites import definitions


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        if self.server.status is None:
            self.server.closing.wait()
            return
        body = self.server.files.get(self.path, b"")
        self.send_response(self.server.status if body or self.server.status != 200 else 404)
        self.send_header("X-Repo-Commit", self.path.partition("/resolve/")[2][:40])
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.files, server.status, server.closing = [], {}, 200, threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def run_script(hub, tmp_path):
    def run(*arguments):
        environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path / "hf"),
            "HF_HUB_ETAG_TIMEOUT": "1000000",
            "NO_PROXY": "127.0.0.1",
            "UNHISS_HOME": str(tmp_path / "home"),
        }
        options = ["--model", "noisy", "--metrics", "si_sdr", "--limit", "2", "--jobs", "1", "--json", "-"]
        script = [sys.executable, shipped("eval/run.py"), *options, *arguments]
        return subprocess.run(
            script, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=120
        )

    return run


def serve(hub, suite, rows):
    table, file = definitions()[suite].hub, io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)
    hub.files[f"/datasets/{table.repository}/resolve/{table.revision}/{table.file}"] = file.getvalue()


def as_wav(path):
    file = io.BytesIO()
    soundfile.write(file, soundfile.read(path, dtype="int16")[0], 16_000, format="WAV")
    return {"bytes": file.getvalue(), "path": path.with_suffix(".wav").name}


def pairs_of(folder):
    names = sorted(path.name for path in (folder / "clean").iterdir())
    return [
        {"id": name.partition(".")[0], **{role: as_wav(folder / role / name) for role in ("clean", "noisy")}}
        for name in names
    ]


def test_the_hubs_copy_is_the_same_suite_as_a_local_one_and_is_fetched_once(hub, run_script, real_data):
    local = real_data / "voicebank-demand-test"
    serve(hub, "voicebank-demand", pairs_of(local))
    fetched, ours = (json.loads(run_script(*options).stdout) for options in ([], ["--data", local]))
    assert (fetched["suite"]["name"], fetched["suite"]["size"]) == ("voicebank-demand", 824)
    assert all(fetched[key] == ours[key] for key in ("suite", "files", "data_sha256"))
    hub.status, hub.requests = 500, []
    assert json.loads(run_script("--suite", "reverb").stdout)["suite"]["name"] == "reverb"
    assert hub.requests == []


def test_other_audio_from_the_hub_does_not_pass_for_the_test_set(hub, run_script, folder):
    serve(hub, "voicebank-demand", pairs_of(folder))
    report = json.loads(run_script().stdout)
    assert [row["id"] for row in report["files"]] == ["a", "b"]
    assert report["suite"]["name"].startswith("folder-")


def test_librispeech_brings_clean_speech_and_transcripts(hub, run_script, folder, tmp_path):
    clips = sorted((folder / "clean").iterdir())
    rows = [{"id": path.stem, "audio": {"bytes": path.read_bytes()}, "text": "WELL, SO"} for path in clips]
    serve(hub, "librispeech-reverb", rows)
    report = json.loads(run_script("--suite", "librispeech-reverb").stdout)
    assert report["suite"]["name"] == "librispeech-reverb" and 0 < report["mean"]["si_sdr"] < 20
    assert 'a,"WELL, SO"' in next(tmp_path.glob("home/suites/*/metadata.csv")).read_text()


@pytest.mark.parametrize("status", [None, 503, 403], ids=["never answers", "is down", "forbids"])
def test_without_the_hub_the_bundled_suite_runs_under_its_own_name(hub, run_script, status):
    hub.status = status
    done = run_script()
    assert "VoiceBank+DEMAND is not available" in done.stderr and "Bundled synthetic suite" in done.stderr
    suite = json.loads(done.stdout)["suite"]
    assert (suite["name"], suite["synthetic"]) == ("synthetic", True)
    assert len([path for path in hub.requests if "/resolve/" in path]) == 1


def test_a_suite_asked_for_by_name_is_never_replaced(hub, run_script):
    hub.shutdown()
    hub.server_close()
    done = run_script("--suite", "voicebank-demand")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "unhiss: the Hub cannot be reached for JacobLinCool/VoiceBank-DEMAND-16k\n"
