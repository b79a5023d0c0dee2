"""Tables and matrices as people save them give what a clean file does, or the cause."""

import bz2
import gzip
import lzma
import os
import struct
import zipfile
from itertools import product

import numpy as np
import pandas as pd
import pytest
import scipy.io

import iqc_certify as iqc
from iqc_certify.core.inputs import exact_matrix
from iqc_certify.methods.matrix_files import loaded
from iqc_certify.studies.steady_state import table

ROWS = [[1234.5, -2, 0.25], [3, 0.5, 1], [-1, 4.25, 2], [2, 1, -3], [0.5, 3, 1]]
NAMES = ["Größe (°C)", "b", "y"]
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
CLEAN = ",".join(NAMES) + "\n" + BODY
A = [[0.5, 0.25], [-0.125, 1]]


def write_workbook(path, sheets, corner=(0, 0)):
    """The least that an .xlsx file holds."""

    def cell(i, j, value):
        at = f'r="{chr(65 + j + corner[1])}{i + corner[0] + 1}"'
        if isinstance(value, str):
            return f'<c {at} t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c {at}><v>{value}</v></c>"

    schemas = "http://schemas.openxmlformats.org"
    main, kinds = f'xmlns="{schemas}/spreadsheetml/2006/main"', f"{schemas}/officeDocument/2006"

    def links(targets):
        listed = (
            f'<Relationship Id="r{k}" Type="{kinds}/relationships/{kind}" Target="{target}"/>'
            for k, (kind, target) in enumerate(targets)
        )
        start = f'<Relationships xmlns="{schemas}/package/2006/relationships">'
        return start + "".join(listed) + "</Relationships>"

    files = [f"worksheets/sheet{k + 1}.xml" for k in range(len(sheets))]
    tabs = [
        f'<sheet name="{name}" sheetId="{k + 1}" r:id="r{k}"/>' for k, name in enumerate(sheets)
    ]
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("_rels/.rels", links([("officeDocument", "xl/workbook.xml")]))
        book.writestr("xl/_rels/workbook.xml.rels", links(("worksheet", file) for file in files))
        start = f'<workbook {main} xmlns:r="{kinds}/relationships">'
        book.writestr("xl/workbook.xml", f"{start}<sheets>{''.join(tabs)}</sheets></workbook>")
        for file, rows in zip(files, sheets.values(), strict=True):
            cells = [
                "".join(cell(i, j, x) for j, x in enumerate(row)) for i, row in enumerate(rows)
            ]
            data = "".join(f'<row r="{i + corner[0] + 1}">{x}</row>' for i, x in enumerate(cells))
            book.writestr(
                f"xl/{file}", f"<worksheet {main}><sheetData>{data}</sheetData></worksheet>"
            )


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def rows_of(model):
    return np.column_stack([model.features, model.targets]).tolist()


def is_A(path):
    return exact_matrix(loaded(path, "A"), "A") == exact_matrix(A, "A")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
def test_encodings(saved, encoding):
    text = CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    model = iqc.lms(saved(text.encode(encoding)), "y")
    assert rows_of(model) == ROWS and model.columns[0] == NAMES[0]
    assert is_A(saved("Größe\n0.5\t0.25\n-0.125\t1\n".encode(encoding)))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(saved, encoding):
    sign = "\u2212" if encoding == "utf-8" else "-"
    text = "who,a,y\n" + "Ann,1,2\n" * 20_000 + f"Zoë,{sign}3,4\n"
    assert rows_of(iqc.lms(saved(text.encode(encoding)), "y", drop="who"))[-1] == [-3, 4]


@pytest.mark.parametrize(("module", "suffix"), [(gzip, "gz"), (bz2, "bz2"), (lzma, "xz")])
def test_compressed_files(saved, module, suffix):
    packed, name = module.compress(CLEAN.encode()), f"file.csv.{suffix}"
    assert rows_of(iqc.lms(saved(packed, name), "y")) == ROWS
    assert is_A(saved(module.compress(b"0.5,0.25\n-0.125,1"), name))
    for damaged in (packed[:-9], CLEAN):
        with pytest.raises(iqc.InputError, match="cannot read"):
            iqc.lms(saved(damaged, name), "y")


def test_a_table_from_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, CLEAN.encode())
    os.close(writing)
    assert rows_of(iqc.lms(f"/dev/fd/{reading}", "y")) == ROWS
    os.close(reading)


def test_workbooks(saved, tmp_path):
    path = tmp_path / "book.xlsx"
    write_workbook(
        path,
        {"Empty": [], "Notes": [["Read me"]], "May": [["Title"], [], NAMES, *ROWS]},
        corner=(2, 1),
    )
    assert rows_of(iqc.lms(path, "y")) == ROWS
    write_workbook(path, {"A": A, "May 2": [NAMES, *ROWS, [1, "n.d.", 2]]}, corner=(2, 1))
    assert is_A(path) and is_A(f"{path}:A")
    with pytest.raises(iqc.InputError, match=r"several sheets: A, May 2\. Choose one"):
        iqc.lms(path, "y")
    with pytest.raises(iqc.InputError, match=r"the text 'n\.d\.' on line 9"):
        iqc.lms(f"{path}:May 2", "y")
    with pytest.raises(iqc.InputError, match="not text"):
        iqc.lms(saved(path.read_bytes()), "y")
    with pytest.raises(iqc.InputError, match="cannot be read as a workbook"):
        iqc.lms(saved(CLEAN, "text.xlsx"), "y")


def test_an_open_document_sheet(tmp_path):
    def cell(value):
        kind = "string" if isinstance(value, str) else "float"
        number = f' office:value="{value}"' if kind == "float" else ""
        start = f'<table:table-cell office:value-type="{kind}"{number}>'
        return f"{start}<text:p>{value}</text:p></table:table-cell>"

    rows = "".join(
        f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in [NAMES, *ROWS]
    )
    path = tmp_path / "book.ods"
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="May">{rows}</table:table>')
    assert rows_of(iqc.lms(path, "y")) == rows_of(iqc.lms(f"{path}:May", "y")) == ROWS


def test_what_libraries_write(tmp_path):
    path, frame = tmp_path / "file.txt", pd.DataFrame(ROWS, columns=["a", "b", "y"])
    for delimiter in " ,\t":
        np.savetxt(path, ROWS, delimiter=delimiter, header=delimiter.join("aby"))
        assert rows_of(iqc.lms(path, "y")) == ROWS
        np.savetxt(path, A, delimiter=delimiter, header="2 by 2")
        assert is_A(path)
    frame.to_csv(path)
    model = iqc.lms(path, "y")
    assert rows_of(model) == ROWS and "numbers the rows" in model.notes[0]
    pd.DataFrame(ROWS).to_csv(path, index=False)
    assert rows_of(iqc.lms(path, "2", header=True)) == ROWS
    pd.DataFrame(A).to_csv(path, index=False)
    with pytest.raises(iqc.InputError, match="line 1 only numbers the columns"):
        iqc.linear(path)
    assert len(loaded(path, "B")) == 3


def test_a_table_without_a_header(cli, saved, tmp_path):
    np.save(tmp_path / "file.npy", ROWS)
    scipy.io.savemat(tmp_path / "file.mat", {"X": ROWS, "other": 1})
    for path in (tmp_path / "file.npy", f"{tmp_path}/file.mat:X"):
        assert rows_of(iqc.lms(path, 3)) == ROWS
    for text in (BODY, "Measured in May\n" + BODY, BODY.replace(",", "  ")):
        assert rows_of(iqc.lms(saved(text), 3, header=False)) == ROWS
    assert iqc.lms(saved(BODY), 1, drop=2, header=False).columns == ("column 3",)
    line = ["noise", "--data", saved(BODY), "--standardize", "--alpha", 0.01, "--target"]
    for target in (3, 7, "y"):
        assert cli(*line, target).status == 2 and "--no-header" in cli.err
    assert cli(*line, 3, "--no-header").status == 0 and "5 rows" in cli.out


def test_rows_with_missing_values_can_be_skipped(cli, saved):
    path = saved(CLEAN.replace("\n3,", "\n1,NA,2\n7,8,\n3,"))
    line = ["noise", "--data", path, "--target", "y", "--standardize", "--alpha", 0.01]
    assert cli(*line).status == 2 and "--skip-missing" in cli.err
    assert "missing value that were skipped: 2." in cli(*line, "--skip-missing").out
    for data in (path, pd.read_csv(path), pd.read_csv(path).convert_dtypes()):
        assert rows_of(iqc.lms(data, "y", skip_missing=True)) == ROWS
    labelled = saved("a,y\n1,no\n,no\n2,?\n3,yes\n")
    assert rows_of(iqc.logistic(labelled, "y", reg=1, skip_missing=True)) == [[1, -1], [3, 1]]
    for text, cause in (("a,y\n1,\n", "every row"), (CLEAN + ",text,1\n", "the text 'text'")):
        with pytest.raises(iqc.InputError, match=cause):
            iqc.lms(saved(text), "y", skip_missing=True)


def test_a_total_is_not_an_observation_unnoticed(saved):
    named = "who,a,b,y\n" + "".join(f"Ann,{line}\n" for line in BODY.split())
    model = iqc.lms(saved(named + "Total,5,6,7\nMean:,1,,\n"), "y", drop="who")
    assert rows_of(model) == ROWS and "skipped: 2, from line 7 on" in model.notes[0]
    graded = iqc.lms(
        saved(named.replace("Ann,3", "Average,3") + "Average,5,6,7\n"), "y", drop="who"
    )
    assert graded.rows == 6 and "Line 3 may be a total or a mean" in graded.notes[0]
    unnamed = iqc.lms(saved(CLEAN + "1239,6.75,1.25\n"), "y")
    assert unnamed.rows == 6 and "last row is the sum" in unnamed.notes[0]


def test_complex_tables(saved, tmp_path):
    rows = np.array(ROWS) + 1j * np.array(ROWS)[::-1]
    expected = iqc.lms(rows[:, :2], rows[:, 2]).minimizer
    np.savetxt(tmp_path / "numpy.csv", rows, delimiter=",")
    scipy.io.savemat(tmp_path / "file.mat", {"X": rows})
    typed = "".join(";".join(f"{z.real} {z.imag:+}i" for z in row) + "\n" for row in rows)
    for path in (tmp_path / "numpy.csv", tmp_path / "file.mat", saved(typed.replace(".", ","))):
        assert iqc.lms(path, 3, header=False).minimizer.tolist() == expected.tolist()
    frame = pd.DataFrame(rows, columns=NAMES).assign(who="Ann")
    assert iqc.lms(frame, "y", drop="who").minimizer.tolist() == expected.tolist()


def test_a_problem_file_names_a_complex_covariance_beside_it(saved, tmp_path):
    saved("2,1-1i\n1+1i,3\n", "R.csv")
    np.save(tmp_path / "R.npy", [[2, 1 - 1j], [1 + 1j, 3]])
    for name in ("R.csv", "R.npy"):
        model = f'[model]\ncovariance = "{name}"\nnoise_variance = 1\ncircular = true'
        study = iqc.noise(iqc.load_problem(saved(f'algorithm = "gradient"\n{model}', "lms.toml")))
        assert np.linalg.eigvalsh(study.model.hessian) == pytest.approx([2, 2, 8, 8])


def test_the_decimal_mark_holds_for_the_whole_file(saved, monkeypatch):
    monkeypatch.setattr(table, "BLOCK_CELLS", 1)
    with pytest.raises(iqc.InputError, match="the text '1,5' on line 3"):
        iqc.lms(saved("a\ty\n1.250\t1\n1,5\t2\n"), "y")
    with pytest.raises(iqc.InputError, match=r"line 2: '0\.5' has another decimal mark"):
        iqc.linear(saved("0,5;1\n0.5;1\n"))


@pytest.mark.parametrize("row_end", [";", " ;", ",", ""])
@pytest.mark.parametrize("delimiter", [",", ", "])
def test_a_matrix_with_ends_to_its_rows(saved, delimiter, row_end):
    assert is_A(
        saved("".join(delimiter.join(map(str, row)) + row_end + "\n" for row in A), "A.txt")
    )


def test_small_matrices_in_every_spelling(saved):
    """The fewer the cells, the less there is to tell the delimiter by."""
    random = np.random.default_rng(0)
    spellings = [(",", "."), (", ", "."), (" ", "."), ("   ", "."), ("|", ".")]
    spellings += product([";", "; ", "\t"], ".,")
    titles = ["", "The matrix B, as of May\n", "# 3 rows; see notes\n", "x1 and x2\n"]
    for (delimiter, mark), rows, columns, title in product(spellings, [1, 2, 3], [2, 3], titles):
        M = random.choice([0, 1, -2, 0.5, -1.25, 12.75], (rows, columns))
        lines = (delimiter.join(f"{x:g}".replace(".", mark) for x in row) for row in M)
        text = title + "\n".join(lines)
        assert np.array(loaded(saved(text), "B"), dtype=float).tolist() == M.tolist(), text


@pytest.mark.parametrize("words", ["a|b", "a; b", "John A Smith", "2024-01-01 12:00", '"Smith, J"'])
def test_words_in_a_dropped_column_are_no_delimiters(saved, words):
    for line in ("{0},{1}\n", "{1},{0}\n"):
        rows = [line.format(words, row) for row in BODY.split()]
        text = "2024 results\n" + line.format("who", "a,b,y") + "".join(rows)
        assert rows_of(iqc.lms(saved(text), "y", drop="who")) == ROWS


def test_an_entry_that_is_not_finite_is_located(tmp_path):
    np.save(tmp_path / "A.npy", [[1, np.nan], [0, 1]])
    with pytest.raises(iqc.InputError, match=r"A.npy: its entry \(1, 2\) is nan"):
        iqc.linear(tmp_path / "A.npy")


def test_a_matlab_file_that_also_holds_an_object(tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    def flags(matlab_class):
        return element(6, struct.pack("<II", matlab_class, 0))

    # An object, such as ss(A, B, C, D), is three names and a matrix of handles.
    handles = flags(13) + element(5, struct.pack("<ii", 1, 1)) + element(1, b"")
    names = b"".join(element(1, name) for name in (b"sys", b"MCOS", b"ss"))
    opaque = element(14, flags(17) + names + element(14, handles + element(6, bytes(4))))
    scipy.io.savemat(path := tmp_path / "file.mat", {"A": A})
    path.write_bytes(path.read_bytes() + opaque)
    assert is_A(path)
    with pytest.raises(iqc.InputError, match="no variable B"):
        loaded(path, "B")
