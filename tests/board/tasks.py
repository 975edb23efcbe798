"""Jobs that misbehave, importable by a child process."""

import os
import subprocess
import threading
import time


def hang(progress):
    threading.Event().wait()


def dawdle(progress):
    while True:
        progress(1, 4)
        time.sleep(0.02)


def hoard(progress):
    held = b"x" * 600_000_000
    dawdle(lambda *_: progress(0, len(held)))


def crash_leaving_a_process(pid_file, progress):
    pid_file.write_text(str(subprocess.Popen(["sleep", "600"]).pid))
    os._exit(1)


def mention_a_path(progress):
    raise FileNotFoundError("/private/suite/clean/take1.wav")
