"""Serve the page on which to clean recordings and compare the models."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--host", help="the address to listen on (default: $GRADIO_SERVER_NAME, or else only this computer)"
    )
    parser.add_argument(
        "--port", type=int, help="(default: $GRADIO_SERVER_PORT, or else the first free from 7860)"
    )


def run(arguments: argparse.Namespace) -> None:
    from unhiss.web.server import serve

    serve(arguments.host, arguments.port)
