"""A hosted board, through its page's API."""

import html
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import httpx
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from gradio_client.utils import QueueError

from unhiss.board.sources import file_or_hub_id
from unhiss.errors import UnhissError


class RemoteBoard:
    def __init__(self, client: Client) -> None:
        self.client = client

    def submit(self, source: str, name: str, trained_on: str) -> dict[str, Any]:
        found = file_or_hub_id(source)
        file, hub_id = (handle_file(found), "") if isinstance(found, Path) else (None, found)
        return self.client.predict(file, name, trained_on, hub_id, api_name="/submit")

    def status(self, token: str) -> dict[str, Any]:
        return self.client.predict(token, api_name="/submission")

    def withdraw(self, token: str) -> str:
        return self.client.predict(token, api_name="/withdraw")


@contextmanager
def reach(url: str, hub_token: str | None) -> Iterator[RemoteBoard]:
    """`hub_token` goes to the board's own code, which is why it is never sent unasked."""
    try:
        client = Client(url, token=False, oauth_token=hub_token, verbose=False, analytics_enabled=False)
        with closing(client):
            yield RemoteBoard(client)
    except AppError as error:
        raise UnhissError(html.unescape(str(error))) from None
    except (httpx.HTTPError, QueueError, ValueError) as error:
        raise UnhissError(f"{url} did not take the request: {' '.join(str(error).split())[:200]}") from None
