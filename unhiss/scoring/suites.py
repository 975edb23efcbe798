"""What a system is scored on: a suite defined in eval/suites/, or a folder of the user's."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from unhiss.audio.decode import load_mono
from unhiss.enhancers.catalogue import read_named_toml
from unhiss.errors import UnhissError
from unhiss.paths import shipped
from unhiss.scoring.derive import Degradation
from unhiss.scoring.download import HubTable, fetch_folder
from unhiss.scoring.metadata import SNR_COLUMN, TEXT_COLUMN, read_metadata
from unhiss.scoring.metrics import score_pair
from unhiss.scoring.metrics.signals import SAMPLE_RATE, Samples, Unscorable, length_fault
from unhiss.scoring.pairing import audio_by_id, find_pairs, role_folder
from unhiss.scoring.report import SuiteInfo

MAIN_SUITE = "voicebank-demand"
BUNDLED_SUITE = "synthetic"
# Wide enough for another resampler's copy of the same recordings.
_FINGERPRINT_TOLERANCE_DB = 0.25


class Fingerprint(BaseModel):
    """What makes any folder a copy of a suite: its ids, and the unprocessed SI-SDR of a few files."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    ids_sha256: str
    si_sdr: dict[str, float]


class Definition(BaseModel):
    """One file of eval/suites/. Its audio comes from `hub`, from `folder` beside it, or from suite `base`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    title: str
    version: int
    synthetic: bool = False
    hub: HubTable | None = None
    folder: str | None = None
    base: str | None = None
    fingerprint: Fingerprint | None = None
    degrade: Degradation | None = None


@dataclass(frozen=True)
class Clip:
    id: str
    clean: Samples | None
    noisy: Samples

    @cached_property
    def sha256(self) -> str:
        """Of the decoded audio, so that a WAV and a FLAC of one recording agree."""
        digest = hashlib.sha256(self.noisy.tobytes())
        digest.update(b"" if self.clean is None else self.clean.tobytes())
        return digest.hexdigest()


@dataclass(frozen=True)
class Suite:
    info: SuiteInfo
    ids: list[str]
    clean: dict[str, Path]
    noisy: dict[str, Path]
    metadata: dict[str, dict[str, str]]
    degradation: Degradation | None = None

    @property
    def has_references(self) -> bool:
        return bool(self.clean)

    @property
    def columns(self) -> set[str]:
        """What the files can be grouped by."""
        given = {column for name in self.ids for column in self.metadata[name]} - {TEXT_COLUMN}
        return given | {SNR_COLUMN} if self.has_references else given

    def first(self, count: int | None) -> Suite:
        return replace(self, ids=self.ids[:count])

    def load(self, name: str) -> Clip:
        """One file's audio at 16 kHz. Raises an `UnhissError` that says why if it is unusable."""
        clean, noisy = (
            load_mono(paths[name], SAMPLE_RATE) if paths else None for paths in (self.clean, self.noisy)
        )
        if clean is not None and noisy is not None:
            if fault := length_fault(len(noisy), len(clean)):
                raise Unscorable(f"the noisy file {fault}")
            clean, noisy = clean[: len(noisy)], noisy[: len(clean)]
        if clean is not None and self.degradation:
            clean, noisy = self.degradation.apply(name, clean, noisy)
        assert noisy is not None
        return Clip(name, clean, noisy)


def definitions() -> dict[str, Definition]:
    return {
        path.stem: read_named_toml(path, Definition)
        for path in sorted(shipped("eval/suites").glob("[!.]*.toml"))
    }


def load_suite(name: str | Path, data: Path | None = None) -> Suite:
    """A suite by name, or a folder. `data` is a local folder to use in place of a named suite's source.

    Raises `download.HubUnavailable` within seconds if the suite is needed from a Hub that cannot serve it.
    """
    known = definitions()
    if isinstance(name, str) and name in known:
        return _defined_suite(known[name], known, data)
    if data is None and name != "" and Path(name).expanduser().is_dir():
        return _folder_suite(Path(name).expanduser(), known.values())
    if isinstance(name, Path):
        raise UnhissError(f"{name} is not a folder")
    raise UnhissError(f"there is no suite {name!r}: give one of {', '.join(known)}, or a folder")


def hash_ids(ids: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sorted(ids)).encode()).hexdigest()


def _defined_suite(definition: Definition, known: dict[str, Definition], data: Path | None) -> Suite:
    source = known[definition.base] if definition.base else definition
    folder = data or (fetch_folder(source.hub) if source.hub else shipped("eval/suites") / str(source.folder))
    degradation = definition.degrade
    suite = _read_folder(folder, speech_suffices=degradation is not None and degradation.snr_db is None)
    genuine = _is_copy(suite, source) if source.fingerprint else data is None
    if degradation is None:
        return _named(suite, definition) if genuine else suite
    if not suite.has_references:
        raise UnhissError(
            f"{definition.name} is made from clean and noisy pairs, and {folder} has no clean folder"
        )
    metadata = {name: degradation.describe(name, suite.metadata[name]) for name in suite.ids}
    if not genuine:
        names = {
            "name": f"{definition.name}-of-{suite.info.name}",
            "title": f"{suite.info.title}, degraded as in {definition.name}",
            "synthetic": _folder_suite(folder, known.values()).info.synthetic if suite.noisy else False,
        }
        definition = definition.model_copy(update=names)
    return replace(_named(suite, definition), metadata=metadata, degradation=degradation)


def _folder_suite(folder: Path, known: Iterable[Definition]) -> Suite:
    suite = _read_folder(folder, speech_suffices=False)
    return next((_named(suite, definition) for definition in known if _is_copy(suite, definition)), suite)


def _read_folder(folder: Path, speech_suffices: bool) -> Suite:
    clean_folder, noisy_folder = (role_folder(folder, role, "test") for role in ("clean", "noisy"))
    clean: dict[str, Path] = {}
    noisy: dict[str, Path] = {}
    if speech_suffices and not noisy_folder:
        clean = audio_by_id(clean_folder or folder)
    elif clean_folder:
        pairs = find_pairs(folder, "test")
        clean, noisy = {pair.id: pair.clean for pair in pairs}, {pair.id: pair.noisy for pair in pairs}
    else:
        noisy = audio_by_id(noisy_folder or folder)
    ids = sorted(clean or noisy)
    table = next((path for path in sorted(folder.iterdir()) if path.name.lower() == "metadata.csv"), None)
    metadata = read_metadata(table, ids) if table else {name: {} for name in ids}
    label = folder.resolve().name
    info = SuiteInfo(
        name=f"folder-{label}", title=f"Folder {label}", version=1, size=len(ids), ids_sha256=hash_ids(ids)
    )
    return Suite(info, ids, clean, noisy, metadata)


def _is_copy(suite: Suite, definition: Definition) -> bool:
    fingerprint = definition.fingerprint
    if not (fingerprint and suite.clean and suite.noisy) or fingerprint.ids_sha256 != suite.info.ids_sha256:
        return False
    try:
        clips = map(suite.load, fingerprint.si_sdr)
        found = {clip.id: score_pair(clip.clean, clip.noisy, ["si_sdr"])["si_sdr"] for clip in clips}
    except UnhissError:
        return False
    return all(abs(found[name] - fingerprint.si_sdr[name]) <= _FINGERPRINT_TOLERANCE_DB for name in found)


def _named(suite: Suite, definition: Definition) -> Suite:
    identity = definition.model_dump(include={"name", "title", "version", "synthetic"})
    return replace(suite, info=suite.info.model_copy(update=identity))
