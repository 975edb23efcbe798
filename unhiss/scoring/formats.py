"""Results as JSON, terminal text, Markdown, LaTeX and CSV. Names and labels stay text in each."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence

from unhiss.scoring.report import Report
from unhiss.scoring.tables import Cell, Figure, Table

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "−": "$-$",
}
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def as_json(reports: Sequence[Report]) -> str:
    """One report as an object, and several as a list."""
    records = [report.model_dump(mode="json") for report in reports]
    return json.dumps(records[0] if len(records) == 1 else records, indent=1) + "\n"


def as_text(tables: Sequence[Table]) -> str:
    return "\n".join(map(_text_table, tables))


def as_markdown(tables: Sequence[Table]) -> str:
    return "\n".join(map(_markdown_table, tables))


def as_latex(tables: Sequence[Table]) -> str:
    return "% Needs \\usepackage{booktabs}\n" + "\n".join(map(_latex_table, tables))


def as_csv(tables: Sequence[Table]) -> str:
    """One sheet with a `table` column, and each interval's bounds in columns of their own."""
    records = [
        {"table": spreadsheet_text(table.title), **_csv_record(row)} for table in tables for row in table.rows
    ]
    sheet = io.StringIO()
    writer = csv.DictWriter(
        sheet, dict.fromkeys(key for record in records for key in record), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows(records)
    return sheet.getvalue()


def spreadsheet_text(text: str) -> str:
    """Keeps a spreadsheet from taking text for a formula."""
    risky = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return f"'{text}" if risky else text


def _csv_record(row: dict[str, Cell]) -> dict[str, str | float]:
    record: dict[str, str | float] = {}
    for key, cell in row.items():
        if isinstance(cell, Figure):
            record[key] = round(cell.value, 6)
            if cell.interval:
                record[f"{key}_low"], record[f"{key}_high"] = (round(bound, 6) for bound in cell.interval)
            if cell.p_value is not None:
                record[f"{key}_p"] = round(cell.p_value, 4)
        elif cell is not None:
            record[key] = spreadsheet_text(cell)
    return record


def _text_table(table: Table) -> str:
    """Each interval stands under its mean, so that the default table fits 80 columns."""
    keys = _filled_columns(table)
    lines = [[_printable(table.columns[key]) for key in keys]]
    for row in table.rows:
        lines.append([_value(row.get(key)) for key in keys])
        margins = [_margin(row.get(key)) for key in keys]
        lines += [margins] if any(margins) else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    aligns = [">" if _is_numeric(table, key) else "<" for key in keys]
    body = ["  ".join(map("{:{}{}}".format, line, aligns, widths, strict=False)).rstrip() for line in lines]
    return "\n".join([_printable(table.title), *body, *map(_printable, table.notes), ""])


def _markdown_table(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _printable(text))

    header, *rows = _inline_cells(table, escape)
    rule = ["---:" if _is_numeric(table, key) else "---" for key in _filled_columns(table)]
    body = [f"| {' | '.join(cells)} |" for cells in (header, rule, *rows)]
    return "\n".join([f"**{escape(table.title)}**", "", *body, "", " ".join(map(escape, table.notes)), ""])


def _latex_table(table: Table) -> str:
    def escape(text: str) -> str:
        signed = re.sub(r"^-(?=\d)", "−", _printable(text))
        return "".join(_LATEX.get(character, character) for character in signed)

    header, *rows = (" & ".join(cells) + r" \\" for cells in _inline_cells(table, escape))
    layout = "".join("r" if _is_numeric(table, key) else "l" for key in _filled_columns(table))
    caption = " ".join(map(escape, [f"{table.title}.", *table.notes]))
    opening = [
        r"\begin{table*}",
        r"\centering\scriptsize",
        rf"\caption{{{caption}}}",
        rf"\begin{{tabular}}{{{layout}}}",
    ]
    body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*opening, *body, r"\end{tabular}", r"\end{table*}", ""])


def _inline_cells(table: Table, escape: Callable[[str], str]) -> list[list[str]]:
    keys = _filled_columns(table)
    rows = [[f"{_value(row.get(key))} {_margin(row.get(key))}".strip() for key in keys] for row in table.rows]
    return [list(map(escape, cells)) for cells in ([table.columns[key] for key in keys], *rows)]


def _filled_columns(table: Table) -> list[str]:
    return [key for key in table.columns if any(row.get(key) is not None for row in table.rows)]


def _is_numeric(table: Table, key: str) -> bool:
    return any(isinstance(row.get(key), Figure) for row in table.rows)


def _value(cell: Cell) -> str:
    if not isinstance(cell, Figure):
        return _printable(cell or "")
    sign = "" if cell.p_value is None else "+"
    return f"{cell.value:{sign}z,.{cell.decimals}f}{'*' if cell.is_significant else ''}"


def _margin(cell: Cell) -> str:
    if isinstance(cell, Figure) and cell.interval:
        return f"±{(cell.interval[1] - cell.interval[0]) / 2:.{cell.decimals}f}"
    return ""


def _printable(text: str) -> str:
    """A file's name can hold line breaks and terminal escapes."""
    return "".join(character if character.isprintable() else " " for character in text)
