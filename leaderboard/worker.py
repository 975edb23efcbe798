"""Starts a leaderboard worker: the same as `unhiss worker`, from a checkout that need not be installed."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from unhiss.cli import main

    sys.exit(main(["worker", *sys.argv[1:]]))
