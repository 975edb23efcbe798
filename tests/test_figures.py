"""The model cards and the README give the figures of the shipped weights."""

import pytest

from docs.update_figures import updated_pages, with_rows


def test_no_page_is_out_of_date():
    pages = updated_pages()
    assert len(pages) == 6
    for path, text in pages.items():
        assert path.read_text(encoding="utf-8") == text, "run python docs/update_figures.py"


def test_only_the_first_row_of_that_name_is_rewritten():
    text = "| 10 | a |\n| 1, the default | b | c |\n\n| 1 | d |\n"
    assert with_rows(text, {"1": ["x", "y"]}) == "| 10 | a |\n| 1, the default | x | y |\n\n| 1 | d |\n"
    with pytest.raises(SystemExit, match="starts with 2"):
        with_rows(text, {"2": ["x"]})
