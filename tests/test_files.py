"""The reader, on files as people save them."""

import csv
import gzip
import io
import warnings
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psorisk_ifco import read_table
from psorisk_ifco.data import layout
from psorisk_ifco.data.cells import ReadingWarning
from psorisk_ifco.data.columns import Column

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "table.csv"

    def read(content, *args, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, *args, **options)

    return read


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


def workbook(**tables):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in tables.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


LABELS = ["None", "NA", "Zürich", "a, b", "x;y", 'say "no"', "€5 or less", "=1+1"]
ROWS = st.lists(
    st.tuples(
        st.integers(-(10**6), 10**6),
        st.none() | st.integers(-(10**8), 10**8).map(lambda cents: cents / 100),
        st.none() | st.sampled_from(LABELS),
    ),
    min_size=1,
    max_size=12,
)


@seeded
@given(
    rows=ROWS,
    delimiter=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    grouped=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from([[], [["Report"]], [["Report, 2024"], [], ["Exported:", "today"], []]]),
    gap=st.sampled_from([None, [], ["  "], ["", "", ""]]),
    space=st.sampled_from(["", " "]),
    marker=st.sampled_from(["", "NA", "n/a", "?", "NULL", "-"]),
)
def test_every_way_of_saving_reads_alike(
    read, rows, delimiter, decimal, grouped, encoding, newline, quoting, title, gap, space, marker
):
    rows = [(0, 0.5, "first"), *rows]
    marks = str.maketrans(".,", ",." if decimal == "," else ".,")
    lines = [*title, ["count" + space, "amount", space + "label"]]
    for count, amount, label in rows:
        number = marker if amount is None else f"{amount:{',' * grouped}.2f}".translate(marks)
        lines += [[f"{space}{count}", number + space, (label or "") + space]] + [gap] * (gap is not None)
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=quoting).writerows(lines)
    table = read(text.getvalue().encode(encoding))
    assert list(table) == ["count", "amount", "label"]
    assert list(zip(*(cells(table[name]) for name in table), strict=True)) == rows


@seeded
@given(st.binary(max_size=60) | st.text(',;\t"\r\n a1.-%$é\0', max_size=40).map(str.encode))
def test_any_bytes_give_a_table_or_a_value_error(read, content):
    with warnings.catch_warnings(action="ignore", category=ReadingWarning):
        try:
            assert len(read(content)) > 0
        except ValueError as error:
            assert "table.csv" in str(error) or "column" in str(error)


@seeded
@given(st.sampled_from(["xlsx", "parquet"]), st.floats(0.01, 0.99))
def test_a_binary_file_cut_short_is_refused(read, kind, share):
    content = workbook(data=[["a", "b"], [1, 2]]) if kind == "xlsx" else pd.DataFrame({"a": [1]}).to_parquet()
    with pytest.raises(ValueError, match=r"table\.csv"):
        read(content[: max(8, int(share * len(content)))])


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["007", "010"], ["007", "010"]),
        (["12345678901234567891", "1"], ["12345678901234567891", "1"]),
        (["1"] * 40 + ["007"], ["1"] * 40 + ["007"]),
        (["1"] * 40 + ["2.5", "n/a"], [1] * 40 + [2.5, None]),
        (["0,5"] * 40 + ["1.234"], [0.5] * 40 + [1234]),
        (["1e3", "+2", "-.5"], [1000, 2, -0.5]),
        (["1\u00a0234,5", "−2,5"], [1234.5, -2.5]),
        (["1'234.5", "2"], [1234.5, 2]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["$1", "€2"], ["$1", "€2"]),
        (["45%", "7.1%"], [0.45, 0.071]),
        (["45%", "7", "3%"], ["45%", "7", "3%"]),
        (["1,5", "2,5", "<5"], ["1.5", "2.5", "<5"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["None", "NA", "unknown", "?", "#N/A"], ["None", "NA", "unknown", None, None]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["Zu\u0308rich", "Zürich"], ["Zürich", "Zürich"]),
        (["36 months", "60 months"], ["36 months", "60 months"]),
        (["1:16", "1:32"], ["1:16", "1:32"]),
        (["10-20-30", "40-50-60"], ["10-20-30", "40-50-60"]),
    ],
)
def test_what_cells_mean(read, texts, expected):
    assert cells(read("x\ty\n" + "".join(f"{text}\t0\n" for text in texts))["x"]) == expected


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%d%b%Y", "%Y-%m-%dT%H:%M:%SZ"]
)
def test_dates(read, form):
    days = pd.date_range("2024-01-02", periods=40)
    assert read("day;y\n" + "".join(f"{day:{form}};0\n" for day in days))["day"].tolist() == days.tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\nYes,1\nYes,1\nYES,0\n", "'YES' was read as 'Yes'"),
        ("a,b\n01/02/2024,1\n03/04/2024,0\n", "could be day first"),
        ("a,b\n" + "".join(f"{kg} kg,0\n" for kg in range(30)), "without the unit 'kg'"),
        (workbook(notes=[["by", "on"], ["us", "today"]], data=[list("abc"), [1, 2, 3]]), "'data' was read"),
    ],
    ids=["case", "dates", "unit", "sheets"],
)
def test_choices_are_told(read, content, message):
    with pytest.warns(ReadingWarning, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b,a\n1,2,3\n", "called 'a'"),
        ("5,3\n1,2\n", "not column names"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "Line 4 has 2 cells"),
        ("a,b\n1,2\n1,2\n3,4,5\n", "Line 4 has 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "quotation mark on line 3"),
        ("a;b\n1.234;x\n", "'1.234' could be a decimal"),
        ('a,b\n"1,234",x\n', "'1,234' could be a decimal"),
        ("a,b,c\n,kg,cm\n" + "x,1,2\n" * 3, "holds units"),
        ("a,b,c\nx,1,u\ny,2,v\nTotal,3,\n", "sum of the others"),
        ("a,b\n1,2\n".encode("utf-16-le"), "encoding"),
        (workbook(train=[["a", "b"], [1, 2]], test=[["a", "b"], [3, 4]]), "Name the sheet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "binary",
)
def test_doubt_and_damage_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_options_settle_doubt(read):
    assert read("a;b\n1.234;x\n", decimal=",")["a"][0] == 1234
    assert read("a;b\n1.234;0,5\n")["a"][0] == 1234
    assert read("a;b\n1.234;0.5\n")["a"][0] == 1.234
    assert read("a,b\nда,1\n".encode("cp1251"), encoding="cp1251")["a"][0] == "да"
    assert list(read("x,y\na,b\n1,2\n", header_row=2)) == ["a", "b"]
    assert read(workbook(train=[["a", "b"], [1, 2]], test=[["a", "b"], [3, 4]]), sheet="test")["a"][0] == 3
    assert read("a,b\n01,1\n2,0\nNA,0\n", categorical=["a"])["a"].cat.categories.tolist() == ["01", "2"]


def test_layouts(read, tmp_path):
    assert cells(read('a, b\n1, "x, y"\n2, "two\nlines"\n')["b"]) == ["x, y", "two lines"]
    assert read('"weight\n(kg)",b\n1,2\n').to_dict("list") == {"weight (kg)": [1], "b": [2]}
    assert list(read(",a\n0,5\n1,6\n")) == ["Unnamed: 0", "a"]
    assert cells(read('a\n1\n""\n2\n')["a"]) == [1, None, 2]
    (tmp_path / "packed.csv.gz").write_bytes(gzip.compress(b"a,b\n1,2\n"))
    assert read_table(tmp_path / "packed.csv.gz").shape == (1, 2)


def test_workbook_cells(read):
    day = pd.Timestamp("2024-01-31")
    rows = [
        ["Title"],
        [],
        [None, "id", "n", "x", "day"],
        [None, "007", 1, 1.234, day],
        [None, 8, 2, "n/a", None],
    ]
    table = read(workbook(data=rows))
    assert {name: cells(table[name]) for name in table} == {
        "id": ["007", "8"],
        "n": [1, 2],
        "x": [1.234, None],
        "day": [day, None],
    }
    assert table["n"].dtype == np.int64


def test_parquet_keeps_its_types(read):
    grade = pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame(
        {"grade": grade, "x": np.float32([0.1, 0.2]), "money": [Decimal("0.30"), None]}, [5, 3]
    )
    pd.testing.assert_frame_equal(
        read(frame.to_parquet()), frame.assign(money=[0.3, np.nan]).reset_index(drop=True)
    )


def test_a_model_decides_names_types_and_spellings(read):
    columns = (
        Column("body_weight", "number"),
        Column("code", "category", levels=("007", "7", "2.5")),
        Column("region", "category", levels=("EU", "NA", "n/a")),
        Column("sex", "category", levels=("Female", "Male")),
    )
    text = "id;Body Weight;CODE;region;sex\n01;070;007;na;MALE\n02;80,5;7;n/a;NA\n03;;2,5;;other\n"
    table = read(text, SimpleNamespace(columns=columns))
    assert {name: cells(table[name]) for name in table} == {
        "id": ["01", "02", "03"],
        "body_weight": [70, 80.5, None],
        "code": ["007", "7", "2.5"],
        "region": ["NA", "n/a", None],
        "sex": ["Male", None, "other"],
    }


def test_long_lines(read):
    assert read(f"a,b\n{'x' * 200_000},1\n").shape == (1, 2)


def test_limits(read, monkeypatch):
    with pytest.raises(ValueError, match="limit is 20,000"):
        read(",".join(f"x{i}" for i in range(20_001)))
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "a", "stray"
    book.save(file)
    with pytest.raises(ValueError, match="1,048,576 rows by 16,384 columns"):
        read(file.getvalue())
    monkeypatch.setattr(layout, "MAX_FILE_BYTES", 5)
    with pytest.raises(ValueError, match="the limit"):
        read("a,b\n1,2\n")
