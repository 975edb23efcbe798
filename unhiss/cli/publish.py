"""Upload a model with its card to the Hugging Face Hub, or deploy the demo as a Space."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", metavar="MODEL|demo", help="a catalogue name, a checkpoint, or `demo`")
    parser.add_argument("repository", metavar="ORG/REPO", help="made if it does not exist")
    parser.add_argument("--private", action="store_true", help="keep the repository private")


def run(arguments: argparse.Namespace) -> None:
    from unhiss.enhancers.publish import publish_demo, publish_model

    if arguments.what == "demo":
        print(f"Deployed to {publish_demo(arguments.repository, private=arguments.private)}")
    else:
        pin = publish_model(arguments.what, arguments.repository, private=arguments.private)
        print(f"Published {pin.repository}@{pin.revision}\nSHA-256 {pin.sha256}")
