"""Submit a model or its enhanced audio to the leaderboard, follow it, or withdraw it."""

import argparse
from typing import Any

from unhiss.errors import UnhissError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("file", nargs="?", metavar="FILE", help="a checkpoint, a zip of audio, or a Hub id")
    action.add_argument("--status", metavar="TOKEN", help="show where an earlier submission stands")
    action.add_argument("--withdraw", metavar="TOKEN", help="take an earlier submission off the board")
    parser.add_argument("--name", help="what the board calls the entry")
    parser.add_argument("--trained-on", default="", metavar="TEXT", help="the data that it was trained on")
    parser.add_argument("--url", help="a hosted board, in place of this machine's")
    parser.add_argument(
        "--login", action="store_true", help="give the hosted board your Hub token, as a Space requires"
    )


def run(arguments: argparse.Namespace) -> None:
    if arguments.file is not None and not arguments.name:
        raise UnhissError("an entry needs a --name")
    with _connect(arguments) as board:
        if arguments.withdraw is not None:
            print(board.withdraw(arguments.withdraw))
        elif arguments.status is not None:
            print(*board.status(arguments.status)["progress"], sep="\n")
        else:
            receipt = board.submit(arguments.file, arguments.name, arguments.trained_on)
            print(f"Submitted as entry {receipt['id']}", *receipt["progress"], sep="\n")
            print(f"Keep this token, which is shown once, for --status and --withdraw: {receipt['token']}")


def _connect(arguments: argparse.Namespace) -> Any:
    if arguments.url is None:
        from unhiss.board.desk import local_desk

        return local_desk()
    from huggingface_hub import get_token

    from unhiss.board.remote import reach

    token = get_token() if arguments.login else None
    if arguments.login and token is None:
        raise UnhissError("--login needs a Hub token: run `hf auth login` or set HF_TOKEN")
    return reach(arguments.url, token)
