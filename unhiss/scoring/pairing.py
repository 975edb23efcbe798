"""Finding which file belongs with which, in folders as corpora and people lay them out."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from unhiss.audio.decode import find_audio
from unhiss.errors import UnhissError

_ROLE_WORD = re.compile(r"(?<![a-z])(clean|cleaned|noisy|enhanced|denoised|unhissed)(?![a-z])")


@dataclass(frozen=True)
class Pair:
    id: str
    """The noisy file's path within its folder, without the extension."""
    clean: Path
    noisy: Path


def find_pairs(folder: Path | str, split: str | None = None) -> list[Pair]:
    """The pairs in a folder's clean and noisy subfolders, sorted by id. Every file must have a partner.

    Where several sets lie side by side, `split` ("train" or "test") picks the one with that in its name.
    """
    clean_folder, noisy_folder = (role_folder(Path(folder), role, split) for role in ("clean", "noisy"))
    if clean_folder is None or noisy_folder is None:
        raise UnhissError(f"{folder} needs two folders of audio, one named clean and one named noisy")
    clean, noisy = audio_by_id(clean_folder), audio_by_id(noisy_folder)
    partners = match_names(noisy, clean)
    used = set(partners.values())
    alone = [path for name, path in noisy.items() if name not in partners]
    alone += [path for path in clean.values() if path not in used]
    if alone:
        raise UnhissError(f"no partner in {folder} for {name_some(p.relative_to(folder) for p in alone)}")
    return [Pair(name, partners[name], noisy[name]) for name in sorted(noisy)]


def find_outputs(folder: Path | str, ids: Collection[str]) -> dict[str, Path]:
    """The file in `folder` for each id. Other files there are ignored."""
    outputs = match_names(ids, audio_by_id(Path(folder)))
    missing = [name for name in ids if name not in outputs]
    if missing:
        raise UnhissError(f"no output, or more than one, for {name_some(missing)}")
    return outputs


def role_folder(folder: Path, role: str, split: str | None = None) -> Path | None:
    """The subfolder with the word `role` in its name, if there is one."""
    _require_folder(folder)
    found = [
        child
        for child in sorted(folder.iterdir())
        if child.is_dir()
        and not child.name.startswith(".")
        and _ROLE_WORD.findall(_fold(child.name)) == [role]
    ]
    found = [child for child in found if _fold(child.name) == role] or found
    found = [child for child in found if split and split in _fold(child.name)] or found
    if len(found) > 1:
        raise UnhissError(f"{folder} has several {role} folders: {name_some(path.name for path in found)}")
    return found[0] if found else None


def audio_by_id(folder: Path) -> dict[str, Path]:
    _require_folder(folder)
    found: dict[str, Path] = {}
    for path in find_audio(folder):
        # A name in a legacy encoding must still fit into a report.
        stem = os.fsencode(path.relative_to(folder).with_suffix("").as_posix()).decode(
            errors="backslashreplace"
        )
        name = unicodedata.normalize("NFC", stem)
        if name in found:
            raise UnhissError(f"{found[name]} and {path.name} have the same name; remove one of them")
        found[name] = path
    if not found:
        raise UnhissError(f"there is no audio in {folder}")
    return found


def match_names[T](names: Iterable[str], candidates: dict[str, T]) -> dict[str, T]:
    """Gives each name its one candidate, by the strictest likeness that leaves no doubt."""
    matches: dict[str, T] = {}
    waiting, free = list(names), dict(candidates)
    for likeness in (str, _fold, _without_role, _file_name, _dns_file_id):
        offers = _group(free, likeness)
        for key, seekers in _group(waiting, likeness).items():
            links = [
                (name, offer) for name in seekers for offer in offers.get(key, ()) if _same_place(name, offer)
            ]
            sought, offered = Counter(name for name, _ in links), Counter(offer for _, offer in links)
            matches |= {name: free.pop(offer) for name, offer in links if sought[name] == offered[offer] == 1}
        waiting = [name for name in waiting if name not in matches]
    return matches


def name_some(names: Iterable[object], most: int = 5) -> str:
    listed = [str(name) for name in names]
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def _require_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise UnhissError(f"{folder} is not a folder")


def _group(names: Iterable[str], likeness: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[likeness(name)].append(name)
    return groups


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _without_role(name: str) -> str:
    return "/".join(filter(None, (part.strip(" _-.") for part in _ROLE_WORD.sub("", _fold(name)).split("/"))))


def _same_place(first: str, second: str) -> bool:
    """One may lie deeper than the other, as in an unpacked archive, but not in another speaker's folder."""
    folders = (reversed(_without_role(name).split("/")[:-1]) for name in (first, second))
    return first == second or all(a == b for a, b in zip(*folders, strict=False))


def _file_name(name: str) -> str:
    return _without_role(name).rpartition("/")[2]


def _dns_file_id(name: str) -> str:
    """The DNS Challenge names a pair clean_fileid_12 and <noise and level>_fileid_12."""
    found = re.search(r"fileid_\d+$", _file_name(name))
    return found.group() if found else name
