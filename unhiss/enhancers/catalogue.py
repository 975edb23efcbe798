"""From whatever a user calls a model to a ready Enhancer."""

import functools
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from unhiss.enhancers import hub
from unhiss.enhancers.base import Enhancer
from unhiss.enhancers.baselines import BASELINES
from unhiss.enhancers.checkpoint_header import WEIGHTS_FILE, file_sha256, first_problem
from unhiss.errors import UnhissError
from unhiss.paths import shipped

MAX_VISITOR_BYTES = 250_000_000


class HubPin(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    repository: str
    revision: str = Field(pattern="^[0-9a-f]{40}$")
    sha256: str = Field(pattern="^[0-9a-f]{64}$")


class Entry(BaseModel):
    """One file of hub_configs/."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    title: str
    summary: str
    limits: str
    architecture: str
    order: int
    trained_on: str = ""
    hub: HubPin | None = None
    network: dict[str, Any] = {}
    recipe: dict[str, Any] = {}
    presets: dict[str, dict[str, Any]] = {}

    @property
    def is_baseline(self) -> bool:
        return self.architecture in BASELINES

    @property
    def folder(self) -> Path:
        """Where the shipped weights and their card lie."""
        return shipped("models") / self.name

    @property
    def config_path(self) -> Path:
        return shipped("hub_configs") / f"{self.name}.toml"


def catalogue() -> dict[str, Entry]:
    """Every model and baseline by name, in the order in which to show them."""
    entries = [_read_entry(*_identify(path)) for path in shipped("hub_configs").glob("[!.]*.toml")]
    return {entry.name: entry for entry in sorted(entries, key=lambda entry: (entry.order, entry.name))}


def load_enhancer(name: str | Path) -> Enhancer:
    """A catalogue name, a checkpoint file or folder, or `org/repo[@revision]`. Loaded once a process."""
    name = str(name)
    entry = catalogue().get(name)
    if entry and entry.is_baseline:
        return BASELINES[entry.architecture](name, entry.title)
    return _load_file(name, entry.title if entry else name, *_identify(find_weights(name)))


def load_visitor_enhancer(name: str) -> Enhancer:
    """For names from strangers: the catalogue or a public Hub repository, never the host's files or login."""
    if name in catalogue():
        return load_enhancer(name)
    reference = hub.HubReference.parse(name)
    if reference is None:
        raise UnhissError(f"{name[:100]!r} is not a Hub id of the form org/repo or org/repo@revision")
    return _load_public(name, hub.pin(reference, anonymous=True, max_bytes=MAX_VISITOR_BYTES))


def find_weights(name: str) -> Path:
    """The checkpoint file behind a model's name, downloaded if need be."""
    if entry := catalogue().get(name):
        return _entry_weights(entry)
    path = Path(name).expanduser()
    if name and path.exists():
        return path / WEIGHTS_FILE if path.is_dir() else path
    reference = hub.HubReference.parse(name)
    if reference and path.suffix not in {".safetensors", ".pt", ".pth"}:
        try:
            return hub.fetch_weights(reference)
        except UnhissError as error:
            # A mistyped runs/mine reads as a Hub id too.
            raise type(error)(f"there is no file or folder {name}, and {error}") from None
    raise UnhissError(
        f"there is no model {name!r}: give one of {', '.join(catalogue())}, "
        "an existing checkpoint file or folder, or a Hub id such as org/repo"
    )


def read_named_toml[T](path: Path, kind: Callable[..., T]) -> T:
    """Builds `kind` from the file's keys, with the file's stem as its name."""
    try:
        return kind(name=path.stem, **tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise UnhissError(f"{path} is wrong at {first_problem(error)}") from None
    except tomllib.TOMLDecodeError as error:
        raise UnhissError(f"{path} is not valid TOML: {error}") from None


def _entry_weights(entry: Entry) -> Path:
    if entry.is_baseline:
        raise UnhissError(f"{entry.name} is a baseline, which has no weights")
    local = entry.folder / WEIGHTS_FILE
    if entry.hub is None:
        if not local.is_file():
            raise UnhissError(
                f"the weights of {entry.name} are missing: there is no models/{entry.name}/{WEIGHTS_FILE}"
            )
        return local
    if local.is_file() and file_sha256(local) == entry.hub.sha256:
        return local
    reference = hub.HubReference(entry.hub.repository, entry.hub.revision)
    fetched = hub.fetch_weights(reference)
    if file_sha256(fetched) != entry.hub.sha256:
        # A damaged download must not stay in the cache, where it would fail every later try.
        fetched.resolve().unlink()
        fetched.unlink(missing_ok=True)
        raise UnhissError(f"the weights from {reference} do not have the SHA-256 in {entry.config_path.name}")
    return fetched


def _identify(path: Path) -> tuple[Path, tuple[int, ...]]:
    """A file and its version, so that one that has been replaced is read again."""
    status = path.stat() if path.exists() else None
    return path.absolute(), (status.st_ino, status.st_mtime_ns, status.st_size) if status else ()


@functools.lru_cache(maxsize=256)
def _read_entry(path: Path, version: tuple[int, ...]) -> Entry:
    return read_named_toml(path, Entry)


@functools.lru_cache(maxsize=16)
def _load_file(name: str, title: str, path: Path, version: tuple[int, ...]) -> Enhancer:
    return from_checkpoint(path, name, title)


@functools.lru_cache(maxsize=2)
def _load_public(name: str, pinned: hub.HubReference) -> Enhancer:
    with tempfile.TemporaryDirectory() as folder:
        return from_checkpoint(hub.fetch_public_weights(pinned, Path(folder)), name, name)


def from_checkpoint(path: Path, name: str, title: str) -> Enhancer:
    from unhiss.enhancers.checkpoint import load_checkpoint
    from unhiss.enhancers.neural import NeuralEnhancer
    from unhiss.mamba.backend import limit_threads

    limit_threads()
    checkpoint = load_checkpoint(path, name)
    checkpoint.network.freeze()
    return NeuralEnhancer(checkpoint.network, name, title=title, weights_sha256=checkpoint.sha256)
