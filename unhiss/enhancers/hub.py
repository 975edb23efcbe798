"""Fetching checkpoints from the Hugging Face Hub."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from unhiss.enhancers.checkpoint_header import MAX_FILE_BYTES, WEIGHTS_FILE
from unhiss.errors import UnhissError

_REFERENCE = re.compile(
    r"(?:https://huggingface\.co/)?(\w[\w.-]{0,95}/\w[\w.-]{0,95})/?(?:@(\w[\w./-]{0,199}))?", re.ASCII
)
_COMMIT = re.compile(r"[0-9a-f]{40}")
TIMEOUT_SECONDS = 10


class HubUnreachableError(UnhissError):
    """The Hub gave no answer about the repository, so a later try may succeed."""


@dataclass(frozen=True)
class HubReference:
    repository: str
    revision: str | None = None

    @classmethod
    def parse(cls, text: str) -> HubReference | None:
        """Reads `org/repo[@revision]`, also as pasted from a browser's address bar."""
        match = _REFERENCE.fullmatch(text.strip())
        return cls(match[1], match[2]) if match and ".." not in text else None

    def __str__(self) -> str:
        return f"{self.repository}@{self.revision}" if self.revision else self.repository


@contextmanager
def hub_errors(subject: object) -> Iterator[None]:
    """Turns whatever the Hub client raises about `subject` into one line."""
    import httpx2
    from huggingface_hub import errors

    try:
        yield
    except errors.HFValidationError:
        raise UnhissError(f"{subject} is not a valid Hub id") from None
    except errors.GatedRepoError:
        raise UnhissError(f"{subject} is gated: it needs a login that has accepted its terms") from None
    except errors.RepositoryNotFoundError:
        raise UnhissError(f"the Hub has no repository {subject}, or it is private") from None
    except errors.RevisionNotFoundError:
        raise UnhissError(f"the Hub has no such revision: {subject}") from None
    except errors.RemoteEntryNotFoundError:
        raise UnhissError(f"{subject} has no {WEIGHTS_FILE}") from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        reason = " ".join((error.server_message or error.response.reason_phrase).split())[:200]
        kind = HubUnreachableError if status >= 500 or status == 429 else UnhissError
        raise kind(f"the Hub answered {status} for {subject}: {reason}") from None
    except (
        httpx2.TransportError,
        errors.OfflineModeIsEnabled,
        errors.LocalEntryNotFoundError,
        errors.FileMetadataError,
    ):
        raise HubUnreachableError(f"the Hub cannot be reached for {subject}") from None


def pin(reference: HubReference, *, anonymous: bool, max_bytes: int = MAX_FILE_BYTES) -> HubReference:
    """The commit that the reference names now. One request, which fails at once where a download retries."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    with hub_errors(reference):
        url = hf_hub_url(reference.repository, WEIGHTS_FILE, revision=reference.revision)
        found = get_hf_file_metadata(url, token=False if anonymous else None, timeout=TIMEOUT_SECONDS)
    if found.commit_hash is None or found.size is None:
        raise HubUnreachableError(f"what answered for {reference} is not the Hub")
    if found.size > max_bytes:
        raise UnhissError(f"the weights of {reference} are larger than the limit of {max_bytes // 10**6} MB")
    return replace(reference, revision=found.commit_hash)


def fetch_weights(reference: HubReference) -> Path:
    """Downloads once, with the user's login. Without the Hub, the copy fetched last time serves."""
    from huggingface_hub import try_to_load_from_cache

    with hub_errors(reference):
        cached = try_to_load_from_cache(reference.repository, WEIGHTS_FILE, revision=reference.revision)
    if isinstance(cached, str) and _COMMIT.fullmatch(reference.revision or ""):
        return Path(cached)
    try:
        pin(reference, anonymous=False)
    except HubUnreachableError:
        if isinstance(cached, str):
            return Path(cached)
        raise
    return _download(reference, token=None)


def fetch_public_weights(pinned: HubReference, folder: Path) -> Path:
    """Downloads what a stranger named, without the host's login and past the host's cache."""
    return _download(pinned, token=False, folder=folder)


def _download(reference: HubReference, token: bool | None, folder: Path | None = None) -> Path:
    from huggingface_hub import hf_hub_download

    with hub_errors(reference):
        return Path(
            hf_hub_download(
                reference.repository, WEIGHTS_FILE, revision=reference.revision, token=token, local_dir=folder
            )
        )
