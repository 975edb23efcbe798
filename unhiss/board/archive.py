"""Zips of enhanced audio. No name in a zip is ever used as a path."""

import hashlib
import io
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath

from unhiss.audio.decode import AUDIO_SUFFIXES, load_mono
from unhiss.board.records import Ranking
from unhiss.errors import UnhissError
from unhiss.scoring.metrics.signals import SAMPLE_RATE, as_heard, length_fault
from unhiss.scoring.pairing import match_names, name_some

MAX_MEMBERS = 50_000
# Stereo floats at 96 kHz, and room for tags.
_BYTES_A_SECOND = 2 * 4 * 96_000
_SPARE_BYTES = 1_000_000
_UTF8_NAME = 0x800


def is_audio_zip(path: Path) -> bool:
    """A torch .pt file is a zip too, and should get a checkpoint's refusal."""
    with path.open("rb") as file:
        start = file.read(300)
    return start.startswith(b"PK") and b"/data.pkl" not in start and start[8:9] != b"{"


def check_archive(path: Path, rankings: Sequence[Ranking]) -> tuple[Ranking, str]:
    """The ranking that the zip has the files for, and a hash of their samples. Decodes every one."""
    with _open(path) as archive:
        members = _audio_members(archive)
        ranking = max(
            rankings, key=lambda each: len(match_names(each.file_ids, members)) / len(each.file_ids)
        )
        digest = hashlib.sha256()
        for member, seconds in _outputs(members, ranking).values():
            file = io.BytesIO(_read(archive, member))
            file.name = PurePosixPath(member.filename).name[:100]
            audio = load_mono(file, SAMPLE_RATE, max_seconds=3 * seconds + 5)
            if fault := length_fault(len(audio), round(seconds * SAMPLE_RATE)):
                raise UnhissError(f"{file.name} {fault}")
            digest.update((as_heard(audio) + 0).tobytes())
    return ranking, digest.hexdigest()


def unpack_archive(path: Path, ranking: Ranking, folder: Path) -> None:
    """Writes each output under the suite's own id for it."""
    with _open(path) as archive:
        outputs = _outputs(_audio_members(archive), ranking)
        for name in ranking.file_ids:
            # Files are decoded by content. One that no system can be scored on only has to be there.
            target = folder / f"{name}.wav"
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(_read(archive, outputs[name][0]) if name in outputs else b"")


@contextmanager
def _open(path: Path) -> Iterator[zipfile.ZipFile]:
    size = path.stat().st_size
    # Opening builds an object for each member, so count their signatures first.
    with path.open("rb") as file:
        if sum(block.count(b"PK\x01\x02") for block in iter(lambda: file.read(2**20), b"")) > MAX_MEMBERS:
            raise UnhissError(f"the zip has more than {MAX_MEMBERS:,} files")
    try:
        with zipfile.ZipFile(path) as archive:
            # zipfile would seek there, and the OSError would pass for a fault of the disk.
            if any(not 0 <= member.header_offset < size for member in archive.infolist()):
                raise zipfile.BadZipFile
            yield archive
    except zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError:
        raise UnhissError("the zip is truncated or damaged") from None


def _audio_members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    members: dict[str, zipfile.ZipInfo] = {}
    for member in archive.infolist():
        path = PureWindowsPath(_name(member))
        if ".." in path.parts or path.anchor:
            raise UnhissError(f"the zip has a name that points outside it: {member.filename[:100]!r}")
        hidden = any(part.startswith((".", "__MACOSX")) for part in path.parts)
        if path.suffix.lower() in AUDIO_SUFFIXES and not hidden and not member.is_dir():
            name = path.with_suffix("").as_posix()
            if members.setdefault(name, member) is not member:
                raise UnhissError(f"the zip has two files named {name[:100]!r}")
    if not members:
        raise UnhissError("the zip holds no audio; a checkpoint is submitted as it is, without a zip")
    # Zipping a folder puts its name before every file's.
    while len({name.partition("/")[0] for name in members}) == 1 and all("/" in name for name in members):
        members = {name.partition("/")[2]: member for name, member in members.items()}
    return members


def _name(member: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 without saying so, which zipfile then reads as code page 437."""
    try:
        name = member.filename if member.flag_bits & _UTF8_NAME else member.filename.encode("cp437").decode()
    except UnicodeError:
        name = member.filename
    return unicodedata.normalize("NFC", name)


def _outputs(
    members: dict[str, zipfile.ZipInfo], ranking: Ranking
) -> dict[str, tuple[zipfile.ZipInfo, float]]:
    wanted = {
        name: seconds for name, seconds in zip(ranking.file_ids, ranking.seconds, strict=True) if seconds
    }
    found = match_names(wanted, members)
    if missing := [name for name in wanted if name not in found]:
        raise UnhissError(
            f"for {ranking.title}, the zip has no file, or more than one, for {name_some(missing)}"
        )
    for name, member in found.items():
        if member.file_size > wanted[name] * _BYTES_A_SECOND + _SPARE_BYTES:
            raise UnhissError(
                f"{name} would expand to {member.file_size / 1e6:.0f} MB, for {wanted[name]:.1f} s of audio"
            )
        if member.flag_bits & 1:
            raise UnhissError("the zip is protected by a password")
        # zipfile bounds what it inflates, but not what bzip2 or LZMA expand to.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnhissError("the zip must use the standard compression (deflate), or none")
    return {name: (found[name], seconds) for name, seconds in wanted.items()}


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        # With a size, nothing beyond it is inflated, whatever the header claimed.
        return file.read(member.file_size)
