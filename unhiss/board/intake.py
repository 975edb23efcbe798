"""Checking what somebody hands in, before it may join the queue. None of it is ever run as code."""

import hashlib
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unhiss.board import archive
from unhiss.board.records import Kind, Ranking
from unhiss.enhancers import hub
from unhiss.enhancers.checkpoint_header import read_header
from unhiss.errors import UnhissError

MAX_NAME = 60
MAX_TRAINED_ON = 200


@dataclass(frozen=True)
class Checked:
    kind: Kind
    fingerprint: str
    rankings: Sequence[Ranking]
    file: Path | None
    source: str = ""


def one_line(text: object, what: str, longest: int) -> str:
    """Text as typed, less what could break a line, move a terminal's cursor or reverse its neighbours."""
    spaced = " ".join(unicodedata.normalize("NFC", str(text or "")).split())
    hidden = ("RLO", "LRO", "RLE", "LRE", "PDF", "RLI", "LRI", "FSI", "PDI")
    line = "".join(
        character
        for character in spaced
        if unicodedata.category(character) not in ("Cc", "Cs")
        and unicodedata.bidirectional(character) not in hidden
    ).strip()
    if len(line) > longest:
        raise UnhissError(f"{what} may have {longest} characters at most")
    return line


def check_file(path: Path, rankings: Sequence[Ranking], max_bytes: int) -> Checked:
    if path.stat().st_size > max_bytes:
        raise UnhissError(f"{path.name} is larger than the limit of {max_bytes / 1e6:g} MB")
    if archive.is_audio_zip(path):
        ranking, fingerprint = archive.check_archive(path, rankings)
        return Checked("audio", fingerprint, [ranking], path)
    return Checked("checkpoint", _check_weights(path, path.name), rankings, path)


def check_hub_id(text: str, rankings: Sequence[Ranking], max_bytes: int, scratch: Path) -> Checked:
    """Downloads now, so that the weights that are scored are the ones that were checked."""
    reference = hub.HubReference.parse(text)
    if reference is None:
        raise UnhissError(f"{text[:100]!r} is not a Hub id of the form org/repo or org/repo@revision")
    pinned = hub.pin(reference, anonymous=True, max_bytes=max_bytes)
    path = hub.fetch_public_weights(pinned, scratch)
    return Checked("checkpoint", _check_weights(path, str(reference)), rankings, path, str(pinned))


def check_baseline(name: str, rankings: Sequence[Ranking]) -> Checked:
    return Checked("baseline", name, rankings, None, name)


def weights_fingerprint(tensors: Mapping[str, NDArray]) -> str:
    """The same for the same weights, whatever the file's metadata, and whether or not they were halved."""
    digest = hashlib.sha256()
    for key in sorted(tensors):
        with np.errstate(over="ignore"):
            digest.update(key.encode() + tensors[key].astype("<f2").tobytes())
    return digest.hexdigest()


def _check_weights(path: Path, label: str) -> str:
    # Most refusals need only the header, and so no import of torch.
    read_header(path, label)
    from unhiss.enhancers.checkpoint import load_checkpoint

    weights = load_checkpoint(path, label).network.state_dict()
    return weights_fingerprint({key: tensor.numpy() for key, tensor in weights.items()})
