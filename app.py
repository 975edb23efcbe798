"""Starts the demo. A Hugging Face Space runs this file from a checkout that is not installed."""

import sys

from unhiss.cli import main

if __name__ == "__main__":
    sys.exit(main(["demo", *sys.argv[1:]]))
