"""The one reader: encodings, quotes, workbooks and limits."""

import csv
import json
import os
import threading
import tracemalloc
import zipfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarity_bench as cb
from clarity_bench.formats import text
from clarity_bench.formats.reading import open_source, read_sheet

HEADER = ["question", "answer"]
ROWS = [["Will you resign?", "I\u2019m \u201cfocused\u201d, café.\nNext."], ["When?", "No."]]
ACCENTS = "éèàçñüöäß£€½°\u2018\u2019\u201c\u201d\u2013\u2014\u2026\xa0"


def read(content=None, name="file"):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    sheet = read_sheet(Path(name), HEADER, name)
    return [sheet.header, *(row.cells for row in sheet.rows)]


def workbook(name="file", **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)


def decoded(content):
    Path("file").write_bytes(content)
    with open_source(Path("file")) as source:
        return source.text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@given(
    parts=st.lists(
        st.tuples(
            st.sampled_from(["a", "No", "Q. Why?\n", "q,a\n1,", "Will you resign? " * 200]),
            st.sampled_from(["", *ACCENTS]),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_short_and_mostly_ascii_text_is_decoded_exactly(encoding, parts):
    written = "".join(map("".join, parts))
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    assert decoded((mark + written).encode(encoding)) == written


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("place", [text.BLOCK - 1, 2 * text.BLOCK - 1, 5 * text.BLOCK])
def test_accents_far_into_a_file_are_decoded(encoding, place):
    written = "a" * place + "é \u2019" * text.BLOCK
    assert decoded(written.encode(encoding)) == written


def test_prose_has_composed_accents_and_no_colour_codes():
    assert decoded("\x1b[1;32mRene\u0301e:\x1b[0m Why?\0\r\n".encode()) == "Renée: Why?\n"


def test_windows_1252_gets_a_notice(caplog):
    decoded("café".encode())
    assert not caplog.text
    decoded("café".encode("cp1252"))
    assert "read as Windows-1252" in caplog.text


def test_a_large_csv_streams():
    def peak(rows):
        Path("file").write_bytes(
            b"question,answer\n" + (b"Why?," + b"caf\xe9 " * 400 + b"\n") * rows
        )
        tracemalloc.start()
        with open_source(Path("file")) as source:
            assert sum(1 for _ in source.sheet(HEADER).rows) == rows
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(1_000) * 1.2 > peak(10_000)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@given(
    rows=st.lists(
        st.lists(st.text('a ",;\né', max_size=6).map("{}.".format), min_size=2, max_size=2),
        min_size=1,
    )
)
def test_quoted_cells_come_back_as_they_were_written(separator, rows):
    with Path("file").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([HEADER, *rows])
    assert read() == [HEADER, *rows]


@pytest.mark.parametrize(
    "answers",
    [
        ['"I am busy.', "No.", 'That is all."', "Because."],
        ['"Quit" is not my word.', "No."],
        ['"Never closed', "No."],
    ],
)
def test_quotes_in_unquoted_tsv_are_text(answers):
    rows = [HEADER, *(["Why?", answer] for answer in answers)]
    assert read("".join("\t".join(row) + "\n" for row in rows)) == rows


def test_every_format_gives_the_same_rows():
    records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    assert read(json.dumps(records, indent=1)) == [HEADER, *ROWS]
    assert read("\r\n".join(map(json.dumps, records)).encode("utf-16")) == [HEADER, *ROWS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), "file")
    assert read() == [HEADER, *ROWS]
    workbook(notes=[["Read me"]], data=[["[DRAFT] May"], [], HEADER, ROWS[0], [], ROWS[1]])
    assert read() == [HEADER, *ROWS]
    with zipfile.ZipFile("packed", "w") as archive:
        archive.write("file")
    assert read(name="packed") == [HEADER, *ROWS]


def test_a_pipe_can_be_read_twice():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=["question,answer\nWhy?,No."]).start()
    with open_source(Path("pipe")) as source:
        assert source.header(HEADER) == HEADER
        assert [row.cells for row in source.sheet(HEADER).rows] == [["Why?", "No."]]


def test_a_workbooks_numbers_and_dates_read_as_they_show():
    workbook(data=[HEADER, [7, datetime(2024, 5, 1)], [0.5, "a_x000D_\nb"]])
    assert read()[1:] == [["7", "2024-05-01"], ["0.5", "a\nb"]]


def test_a_workbook_with_two_such_sheets_is_not_guessed_at():
    workbook(may=[HEADER, *ROWS], june=[HEADER, *ROWS])
    with pytest.raises(cb.BenchError, match=r"several sheets.*may, june"):
        read()


def test_a_workbook_serves_for_scores_extra_rows_and_a_benchmark(sample):
    workbook("scored.xlsx", data=[["id", "y"], *([n, "Ambivalent"] for n in range(30))])
    assert cb.score("scored.xlsx", workspace=sample).labels("clarity") == ["Ambivalent"] * 30
    workbook("more.xlsx", data=[[*HEADER, "evasion"], *([*row, "General"] for row in ROWS)])
    run = cb.run("majority", train_extra="more.xlsx", workspace=sample)
    assert run.record.fits[0]["train_rows"] == 110
    Path("benchmarks.toml").write_text(
        '[benchmarks.mine]\ntasks.t.labels = ["General", "Other"]\n'
        'splits.train = { file = "more.xlsx", gold.t = "evasion" }'
    )
    assert [list(each[:2]) for each in cb.Workspace("mine").split("train").examples] == ROWS


def packed(member):
    with zipfile.ZipFile("file", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, b"a" * 3_000_000)


def damaged_parquet():
    pyarrow.parquet.write_table(pyarrow.table({"question": ["Why?"] * 99}), "file")
    return b"PAR1" + b"\xff" * 20 + Path("file").read_bytes()[24:]


def damaged_workbook(sheet=""):
    with zipfile.ZipFile("file", "w") as archive:
        archive.writestr("xl/workbook.xml", "<")
        archive.writestr("xl/worksheets/sheet1.xml", sheet)


REFUSALS = {
    "line 2: over the limit of 10,000,000 characters in a row": lambda: "q\n" + "a" * 11_000_000,
    "line 1: over the limit of 1,000,000 characters in a cell": lambda: "a" * 1_000_001,
    "1,000,000 characters in a cell": lambda: json.dumps([{"answer": "a" * 1_000_001}]),
    "line 1: over the limit of 2,000 columns": lambda: "a," * 2_001,
    "file: over the limit of 2,000 columns": lambda: json.dumps([{n: 1} for n in range(4_000)]),
    "3,000,000 JSON values": lambda: "[" + "[]," * 2_000_000 + "[]]",
    "100 times its packed size": lambda: packed("prediction"),
    "unpacked: over the limit": lambda: packed("xl/workbook.xml"),
    "nests too deeply": lambda: "[" * 100_000,
    "Get a whole copy": damaged_parquet,
    "Can't read the workbook": damaged_workbook,
    "XML tags in a row": lambda: damaged_workbook("<row>" + "<c/>" * 600_000),
    "old Office file": lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "isn't text": lambda: b"\x89PNG\r\n\x1a\n\0\0\0\r",
    "isn't all in one of": lambda: "answer\né\n".encode() + b"plain\n" * 100_000 + b"\xe9\n",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_file_that_is_too_large_or_damaged_is_refused(message):
    with pytest.raises(cb.BenchError, match=message):
        read(REFUSALS[message]())
