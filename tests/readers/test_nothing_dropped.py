"""However a sheet is laid out, each cell's text is in some passage."""

import csv
import io

from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook
from openpyxl.styles import Font

from hafiz.readers.formats import read_bytes
from hafiz.splitting import split
from tests.readers.builders import saved
from tests.support.examples import examples

# Each # becomes letters of that cell's own, and each 9 digits of its own.
WORDS = ["Name#", "Label#:", "Since 2024 #", "Paid# until May 2025.", "Sum 2023 #", "unit#"]
FIGURES = ["9", "9.5", "$9"]
REPEATED = ["2023", "2024", "2025-01-06", "2025-02-06", "Total", "Year 2021", "Year 2022", "kg"]
cells = st.sampled_from(["", "", *WORDS, *FIGURES, *REPEATED])
lines = st.one_of(
    st.just([]),
    st.lists(cells, max_size=5),
    st.lists(st.sampled_from(WORDS + REPEATED), min_size=1, max_size=1),
    st.just(["Name#", "Name#", "Name#"]),
    st.just(["Name#", "9", "9"]),
    st.lists(st.sampled_from(REPEATED), min_size=2, max_size=2).map(lambda two: ["Total", *two]),
)
sheets = st.lists(st.tuples(lines, st.sampled_from(["", "", "", "bold", "merged"])), max_size=14)


def filled_in(sheet):
    def own(cell, r, c):
        letters = f"{chr(97 + r)}{chr(97 + c)}z"
        return cell if cell in REPEATED else cell.replace("9", f"7{r:02}{c}7").replace("#", letters)

    return [[own(cell, r, c) for c, cell in enumerate(row)] for r, (row, _) in enumerate(sheet)]


def missing(rows, data, suffix):
    wanted = {cell.rstrip(":") for row in rows for cell in row if cell}
    passages = split(read_bytes(data, suffix).text) if wanted else []
    return {cell for cell in wanted if not any(cell in f"{p.heading} {p.text}" for p in passages)}


@settings(max_examples=examples(300))
@given(sheets)
def test_no_cell_of_a_csv_file_is_dropped(sheet):
    rows, file = filled_in(sheet), io.StringIO()
    csv.writer(file).writerows(rows)
    assert not missing(rows, file.getvalue().encode(), ".csv")


@given(sheets)
def test_no_cell_of_a_workbook_is_dropped(sheet):
    rows, book = filled_in(sheet), Workbook()
    for r, (row, (_, style)) in enumerate(zip(rows, sheet, strict=True), 1):
        for c, text in enumerate(row, 1):
            book.active.cell(r, c, text or None).font = Font(bold=style == "bold")
        if style == "merged" and row:
            book.active.merge_cells(None, r, len(row), r, len(row) + 2)
    assert not missing(rows, saved(book), ".xlsx")
