"""The one writer, and the guard on every output."""

import csv
import os
import stat
import subprocess
import sys
import threading
import zipfile
from datetime import datetime
from itertools import product
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import clarity_bench as cb
from clarity_bench.formats.reading import open_source, read_sheet
from clarity_bench.formats.writing import SUFFIXES, write_sheet
from clarity_bench.plugin.model import Prediction
from clarity_bench.store.items import Items

HEADER = ["question", "answer"]
ROWS = [["007", 'Café; "no",\nnever.'], ["Why?", ""]]
FORMULAS = ["=1+1", "@SUM(A1)", "+cmd", " -x", "red\x1b[31m"]


def write(path, rows=ROWS, **options):
    with write_sheet(Path(path), HEADER, **options) as write_row:
        for row in rows:
            write_row(row)


def extend(source, output, **options):
    with open_source(Path(source)) as opened:
        sheet = opened.sheet(HEADER)
        with write_sheet(
            Path(output), ["p"], beside=sheet, inputs=[source], **options
        ) as write_row:
            for row in sheet.rows:
                write_row([0.5], row)


def read(path):
    sheet = read_sheet(Path(path), HEADER, str(path))
    return [sheet.header, *(list(map(row.cell, range(len(sheet.header)))) for row in sheet.rows)]


def test_any_format_is_copied_to_any_other():
    for first, second in product(SUFFIXES, repeat=2):
        write(f"in{first}")
        extend(f"in{first}", f"out{second}")
        assert read(f"out{second}") == [[*HEADER, "p"], *([*row, "0.5"] for row in ROWS)]


def test_a_copy_keeps_its_titles_separator_and_own_cells():
    Path("in.csv").write_bytes("Débats;\r\n\r\nquestion;answer\r\n=A1;- No\r\n".encode("cp1252"))
    extend("in.csv", "out.csv")
    expected = "Débats;\r\n\r\nquestion;answer;p\r\n=A1;- No;0.5\r\n"
    assert Path("out.csv").read_bytes() == expected.encode("utf-8-sig")


def test_a_workbook_keeps_its_titles_numbers_and_dates():
    rows = [("May", None), (None, None), tuple(HEADER), (7, datetime(2024, 5, 1))]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("in.xlsx")
    extend("in.xlsx", "out.xlsx")
    assert (
        list(openpyxl.load_workbook("out.xlsx").active.iter_rows(max_col=2, values_only=True))
        == rows
    )


def test_text_stays_text():
    write("out.xlsx", [[text, -1.5] for text in FORMULAS])
    assert [row[0] for row in read("out.xlsx")[1:]] == FORMULAS
    assert {cell.data_type for cell in openpyxl.load_workbook("out.xlsx").active["A"]} == {"s"}
    extend("out.xlsx", "out.csv")
    guarded = ["'=1+1", "'@SUM(A1)", "'+cmd", "' -x", "red [31m"]
    assert read("out.csv")[1:] == [[text, "-1.5", "0.5"] for text in guarded]


def test_published_predictions_stay_text_and_can_be_read_back():
    ids, labels = ["=a", "b", "c", "d", "'e"], {"=task\x1b": FORMULAS}
    prediction = Prediction(np.arange(5), np.eye(5))
    items = Items(ids, np.arange(5), np.zeros(5), dict.fromkeys(labels, prediction), {}, {}, {})
    items.write(Path("out.csv"), labels, as_csv=True)
    cells = [cell for row in csv.reader(Path("out.csv").read_text().splitlines()) for cell in row]
    assert not any(cell.strip()[0] in "=@+-" or "\x1b" in cell for cell in cells)
    back = Items.read(Path("out.csv"), labels)
    assert back.ids == ids
    assert all(map(np.array_equal, back.predictions["=task\x1b"], prediction))


def test_an_input_is_never_overwritten():
    write("in.csv")
    Path("link.csv").symlink_to("in.csv")
    Path("twin.csv").hardlink_to("in.csv")
    for output in ("in.csv", "link.csv", "twin.csv"):
        with pytest.raises(cb.BenchError, match="is the input"):
            extend("in.csv", output, force=True)
    assert read("in.csv") == [HEADER, *ROWS]


def test_a_benchmarks_data_is_never_overwritten(bench, own):
    before = (own / "dev.jsonl").read_bytes()
    words = "compare", "--format", "json", "--force", "-o", own / "dev.jsonl"
    assert "a benchmark's data" in bench.refusal(*words)
    assert (own / "dev.jsonl").read_bytes() == before


def test_a_file_of_another_kind_needs_force(bench, sample):
    Path("out.csv").write_text("name,phone\nAda,1\n")
    with pytest.raises(cb.BenchError, match="--force"):
        write("out.csv")
    write("out.csv", force=True)
    write("out.csv")
    run = cb.run("majority", workspace=sample)
    with zipfile.ZipFile("photos.zip", "w") as archive:
        archive.writestr("a.png", "")
    Path("train.py").write_text("import this")
    for words in (
        ["export", run.id, "--task", "clarity", "-o", "photos.zip"],
        ["analyze", run.id, "--format", "markdown", "-o", "train.py"],
    ):
        assert "--force" in bench.refusal(*words, "--benchmark", "sample")
        bench(*words, "--force", "--benchmark", "sample")
    assert zipfile.ZipFile("photos.zip").namelist() == ["prediction"]


def test_links_and_modes_are_kept():
    Path("real.csv").touch(0o600)
    Path("link.csv").symlink_to("real.csv")
    write("link.csv")
    assert Path("link.csv").is_symlink()
    assert stat.S_IMODE(Path("real.csv").stat().st_mode) == 0o600
    Path("twin.csv").hardlink_to("real.csv")
    write("real.csv", ROWS[:1])
    assert read("twin.csv") == [HEADER, ROWS[0]]
    Path("real.csv").chmod(0o400)
    with pytest.raises(cb.BenchError, match="read-only"):
        write("real.csv", force=True)


def test_a_pipe_is_written_to_and_stays_one():
    os.mkfifo("pipe")
    writer = threading.Thread(target=write, args=["pipe"])
    writer.start()
    assert read("pipe") == [HEADER, *ROWS]
    writer.join()
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failure_leaves_the_earlier_output(suffix):
    def failing():
        yield ["New?", "Yes."]
        raise cb.BenchError("Stop.")

    write(f"out{suffix}")
    with pytest.raises(cb.BenchError, match="Stop"):
        write(f"out{suffix}", failing())
    assert read(f"out{suffix}") == [HEADER, *ROWS]
    assert [path.name for path in Path().iterdir()] == [f"out{suffix}"]


@pytest.mark.skipif(not Path("/dev/full").is_char_device(), reason="needs /dev/full")
def test_stdout_on_a_full_disk_gets_a_message():
    Path("file").write_text("Ambivalent\n" * 30)
    command = [sys.executable, "-m", "clarity_bench", "score", "file", "--benchmark", "sample"]
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert (
        result.stderr
        == "Error: Can't write the output: No space left on device. Make room there.\n"
    )
