"""A suite's metadata.csv, as people and spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

from unhiss.audio.decode import AUDIO_SUFFIXES
from unhiss.errors import UnhissError
from unhiss.scoring.pairing import match_names, name_some

SNR_COLUMN = "snr_db"
TEXT_COLUMN = "text"
_ALIASES = {"snr": SNR_COLUMN, "transcript": TEXT_COLUMN, "transcription": TEXT_COLUMN}
_ID_COLUMNS = ("id", "file_name", "filename", "file")
_DELIMITERS = ",;\t|"
_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_PLAIN_SIGNS = str.maketrans(",−–", ".--")
_UNKNOWN = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_SNR_LIMIT_DB = 200

Line = tuple[int, list[str]]


def column_key(heading: str) -> str:
    """The one spelling of a heading: "SNR (dB)" gives snr_db."""
    key = re.sub(r"\W+", "_", _tidy(heading).casefold()).strip("_")
    return _ALIASES.get(key, key)


def require_column(heading: str, columns: Collection[str]) -> str:
    if column_key(heading) not in columns:
        raise UnhissError(
            f"cannot group by {heading!r}: the suite has {', '.join(sorted(columns)) or 'none'}"
        )
    return column_key(heading)


def read_metadata(path: Path, ids: Collection[str]) -> dict[str, dict[str, str]]:
    """Each id's cells by column. Every id needs one row, and rows about other files are ignored."""
    known = set(ids)
    rows: dict[str, dict[str, str]] = {}
    lines = {}
    for line, name, cells in _records(path):
        key = name if name in known else _as_id(name)
        lines[key] = line
        if rows.setdefault(key, cells) != cells:
            raise UnhissError(f"{path}, line {line}: {name} has another row that says otherwise")
    found = match_names(ids, {key: key for key in rows})
    if missing := [name for name in ids if name not in found]:
        raise UnhissError(f"{path} has no row, or more than one, for {name_some(missing)}")
    return {name: _with_plain_snr(rows[key], f"{path}, line {lines[key]}") for name, key in found.items()}


def _records(path: Path) -> Iterator[tuple[int, str, dict[str, str]]]:
    columns, lines = _table(path)
    id_column = next(name for name in _ID_COLUMNS if name in columns)
    for line, cells in lines:
        if [column_key(cell) for cell in cells] == columns:
            continue
        if any(cells[len(columns) :]):
            raise UnhissError(
                f"{path}, line {line}: more cells than headings; quote a cell that holds a separator"
            )
        row = {column: cell for column, cell in zip(columns, cells, strict=False) if column and cell}
        if name := row.pop(id_column, None):
            yield line, name, {column: _label(cell) for column, cell in row.items()}


def _table(path: Path) -> tuple[list[str], list[Line]]:
    """The headings and the lines below them. The header is the first line with an id column."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UnhissError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"')
    for start, header in enumerate(io.StringIO(text)):
        delimiter = max(_DELIMITERS, key=header.count)
        columns = [column_key(cell) for cell in header.split(delimiter)]
        if set(columns) & set(_ID_COLUMNS):
            lines = _parse(path, text, start, delimiter)
            columns = [column_key(cell) for cell in lines[0][1]]
            if twice := [column for column in columns if column and columns.count(column) > 1]:
                raise UnhissError(f"{path} has two columns named {twice[0]}")
            if set(columns) & set(_ID_COLUMNS):
                return columns, lines[1:]
    raise UnhissError(f"{path} needs a header line with a column named id")


def _parse(path: Path, text: str, start: int, delimiter: str) -> list[Line]:
    reader = csv.reader(io.StringIO(text).readlines()[start:], delimiter=delimiter, skipinitialspace=True)
    try:
        return [(start + reader.line_num, [_tidy(cell) for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise UnhissError(f"{path}, line {start + reader.line_num}: {error}") from None


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def _label(cell: str) -> str:
    """One spelling for a value, so that 0,50 and 0.5 fall in one group. 1,234 could be either, and stays."""
    cell = unicodedata.normalize("NFKC", cell)
    number = re.fullmatch(r"(-?\d+)[.,](\d+)", cell)
    if not number or re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell):
        return cell
    return f"{number[1]}.{number[2].rstrip('0')}".removesuffix(".")


def _as_id(name: str) -> str:
    """An id from a file's name or path."""
    stem, dot, suffix = name.replace("\\", "/").rpartition(".")
    return stem if dot + suffix.lower() in AUDIO_SUFFIXES else name


def _with_plain_snr(cells: dict[str, str], place: str) -> dict[str, str]:
    """No SNR has thousands, so a comma can only be the decimal mark."""
    number = cells.get(SNR_COLUMN, "").casefold().removesuffix("db").translate(_PLAIN_SIGNS).strip()
    if number in _UNKNOWN:
        return {column: cell for column, cell in cells.items() if column != SNR_COLUMN}
    if not _DECIMAL.fullmatch(number) or abs(float(number)) > _SNR_LIMIT_DB:
        raise UnhissError(f"{place}: the SNR {cells[SNR_COLUMN]!r} is not a number of decibels")
    return cells | {SNR_COLUMN: f"{float(number) + 0:g}"}
