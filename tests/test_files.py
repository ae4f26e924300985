"""The reader, on files as people save them."""

import csv
import gzip
import io
import locale
import uuid
import warnings
from argparse import Namespace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from psorisk_ifco import read_table
from psorisk_ifco.cli.inputs import cost_table, error_costs
from psorisk_ifco.core.columns import Column
from psorisk_ifco.data import layout
from psorisk_ifco.data.cells import ReadingWarning
from psorisk_ifco.data.opening import read_raw
from psorisk_ifco.data.writing import write_table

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
    ],
    ids=["case", "dates", "unit"],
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
        (workbook(train=[["a", "b"], [1, 2]], test=[["a", "b"], [3, 4]]), "sheet="),
        (workbook(all=[list("abc"), [1, 2, 3], [4, 5, 6]], few=[["a"], [1]]), r"\['all', 'few'\].*sheet="),
        ("id,kg,cm\n,-,-\nx,1,2\n", "Row 2, under the header, holds only dashes.*header_row=1"),
        ("id,kg\n--,-----\nx,1\n", "only dashes"),
        ("id,kg\n,kg\nx,1\ny,2\n", "two header rows"),
        ("who,vitals,vitals\nid,kg,cm\nx,1,2\ny,3,4\n", "two header rows.*header_row=2"),
        ("Q1,Q2\nsex,smoker\n" + "m,yes\nf,no\n" * 4, "two header rows"),
        ("a,b\n名前,1\n".encode("shift_jis") + b"\x81\x40,2\n", "encoding="),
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
    assert cells(read(workbook(data=[["x"], [1.125], ["2,5"]]))["x"]) == [1.125, 2.5]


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


@pytest.mark.parametrize(
    ("machine", "saved_as", "label"),
    [
        ("cp1251", "cp1251", "Москва"),
        ("cp1253", "cp1253", "Αθήνα"),
        ("cp932", "cp932", "東京"),
        ("cp1251", "utf-8", "Forlì"),
        ("UTF-8", "cp1252", "£ ° ñ €"),
        ("ANSI_X3.4-1968", "cp1252", "£ ° ñ €"),
    ],
)
def test_the_machines_code_page_and_no_detector(read, monkeypatch, machine, saved_as, label):
    monkeypatch.setattr(locale, "getencoding", lambda: machine)
    monkeypatch.setattr("bs4.dammit.chardet_module", SimpleNamespace(detect=pytest.fail))
    assert read(f"city;n\n{label};1\n".encode(saved_as))["city"][0] == label
    with pytest.raises(ValueError, match="encoding="):
        read(b"a,b\n\x81 \x98\xd2,1\n")


def test_only_a_visible_table_is_read(read):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        cover, chart = book.add_worksheet("Cover"), book.add_chart({"type": "line"})
        cover.write_column("A1", ["Sepsis study", "Exported by", "Source", "Rows"])
        cover.write_column("B2", ["ward 3", "registry", 2])
        chart.add_series({"values": "=Data!$A$2:$A$3"})
        book.add_chartsheet("Chart").set_chart(chart)
        (old := book.add_worksheet("Old")).write_column("A1", ["age", *range(50)])
        old.hide()
        book.add_worksheet("Data").write_column("A1", ["age", 70, None, 65])
    assert cells(read(file.getvalue())["age"]) == [70, None, 65]
    assert len(read(file.getvalue(), sheet="Old")) == 50
    with pytest.raises(ValueError, match="no sheet of cells called 'Chart'"):
        read(file.getvalue(), sheet="Chart")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("number", ["38.5", '"38.5"', "38,5"])
def test_a_blank_line_in_one_column_is_a_case(read, newline, number):
    lines = ["temp", "", number, "", " ", "37", "", ""]
    assert cells(read(newline.join(lines))["temp"]) == [None, 38.5, None, None, 37]


def test_a_first_case_is_not_taken_for_a_header(read):
    assert len(read("id,kg,cm\nP0,-,-\nP1,70,180\nP2,80,170\n")) == 3
    assert len(read("id,crp,ward\nP0,<5,A\nP1,70,B\nP2,80,B\n")) == 3
    assert len(read("id,ward\nP0,rare\n" + "".join(f"P{n},usual\n" for n in range(1, 9)))) == 9
    assert len(read("kg\n-\n70\n80\n")) == 3
    assert len(read("kg,cm\n-,-\n70,180\n", header_row=1)) == 2


def passed_through(source, suffix):
    "What `predict` does with a file's cells."
    sheet, output = read_raw(source), source.with_name(f"out{suffix}")
    points = pa.array(range(len(sheet.table)))
    write_table(sheet.with_gaps(sheet.table.append_column("points", points)), output)
    return output


MOMENT = datetime(2024, 1, 31, 8, 30, 15)
# Each stored cell, with what a CSV file and a workbook should hold for it.
STORED = {
    "long id": (123456789012345678, "123456789012345678", "123456789012345678"),
    "id": (123456789012.0, "123456789012", 123456789012),
    "nan": (float("nan"), "nan", None),
    "infinite": (float("-inf"), "-inf", "-inf"),
    "single": (np.float32(0.1), "0.1", 0.1),
    "money": (Decimal("0.30"), "0.30", 0.3),
    "fortune": (Decimal("1234567890123456.78"), "1234567890123456.78", "1234567890123456.78"),
    "moment": (MOMENT, "2024-01-31 08:30:15", MOMENT),
    "zoned": (MOMENT.replace(tzinfo=UTC), "2024-01-31 08:30:15Z", "2024-01-31 08:30:15+00:00"),
    "born": (date(1899, 5, 1), "1899-05-01", "1899-05-01"),
    "hour": (time(8, 30), "08:30:00", time(8, 30)),
    "wait": (timedelta(hours=30), "1 day, 6:00:00", timedelta(hours=30)),
    "uuid": (uuid.UUID(int=1), *["00000000-0000-0000-0000-000000000001"] * 2),
    "bytes": (b"\xff\x00", "0xff00", "0xff00"),
    "list": (["é", "b"], '["é", "b"]', '["é", "b"]'),
    "record": ({"a": 1}, '{"a": 1}', '{"a": 1}'),
    "markup": ("<r>a & b</r>", "<r>a & b</r>", "<r>a & b</r>"),
    "array": ("{=1+1}", "{=1+1}", "{=1+1}"),
}


def test_stored_cells_reach_every_format(tmp_path):
    columns = {name: [cell, None] for name, (cell, _, _) in STORED.items()}
    columns["uuid"] = pa.array([STORED["uuid"][0].bytes, None], pa.uuid())
    pq.write_table(pa.table(columns), source := tmp_path / "in.parquet")
    back = pq.read_table(passed_through(source, ".parquet")).drop_columns("points")
    assert back.schema == pq.read_schema(source) and str(back) == str(pq.read_table(source))

    content = passed_through(source, ".csv").read_text("utf-8")
    assert content.startswith("\ufeff")
    names, first, second = csv.reader(content[1:].splitlines())
    assert names == [*STORED, "points"] and second == [""] * len(STORED) + ["1"]
    assert first == [text for _, text, _ in STORED.values()] + ["0"]

    sheet = openpyxl.load_workbook(passed_through(source, ".xlsx")).active
    written = dict(zip(STORED, sheet[2], strict=False))
    assert [cell.value for cell in written.values()] == [cell for _, _, cell in STORED.values()]
    assert "f" not in {cell.data_type for cell in written.values()}
    assert written["moment"].number_format == "yyyy-mm-dd hh:mm:ss" and written["id"].number_format == "0"
    assert sheet.column_dimensions[written["moment"].column_letter].width > 19
    assert read_table(source).nunique().max() == 1  # each column is one that a model can look at


def test_a_workbooks_cells_keep_their_types(tmp_path):
    rows = [("x", "seen"), (7.5, datetime(2024, 1, 31)), (None, None), ("n/a", MOMENT), ("8", None)]
    (source := tmp_path / "in.xlsx").write_bytes(workbook(data=rows))
    assert [row[:2] for row in openpyxl.load_workbook(passed_through(source, ".xlsx")).active.values] == rows
    assert pq.read_table(passed_through(source, ".parquet"))["x"].to_pylist() == ["7.5", None, "n/a", "8"]
    assert passed_through(source, ".csv").read_text().splitlines()[1:3] == ["7.5,2024-01-31 00:00:00,0", ",,"]


def test_blank_lines_keep_their_place(tmp_path):
    (source := tmp_path / "in.csv").write_text("a,b\n1,2\n\n3,4\n\n")
    assert passed_through(source, ".csv").read_bytes() == b"a,b,points\n1,2,0\n,,\n3,4,1\n"


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["P7", "P3"]),
        pd.Index([7, 3], name="patient"),
        pd.RangeIndex(1001, 1003, name="patient"),
        pd.RangeIndex(1001, 1003),
        pd.MultiIndex.from_tuples([("A", 7), ("B", 3)], names=["ward", None]),
    ],
)
def test_parquet_keeps_its_index(tmp_path, index):
    frame = pd.DataFrame(
        {"age": pd.array([70, None]), "month": pd.period_range("2024-01", periods=2, freq="M")}, index
    )
    frame.to_parquet(source := tmp_path / "in.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet(passed_through(source, ".parquet")), frame.assign(points=[0, 1])
    )
    for suffix in (".csv", ".xlsx"):
        written = read_raw(passed_through(source, suffix)).table.to_pandas().astype(str).to_dict("list")
        assert list(map(str, index.get_level_values(-1))) in written.values()
        assert written["month"] == ["2024-01", "2024-02"]
    assert set(read_table(source)) == {"age", "month", *filter(None, index.names)}


def test_a_partitioned_folder(tmp_path):
    frame = pd.DataFrame({"age": [70, 65], "year": [2023, 2024], "zip": ["02134", "10001"]})
    frame.to_parquet(source := tmp_path / "in", partition_cols=["year", "zip"])
    (source / "_SUCCESS").touch()
    assert read_table(source).to_dict("list") == frame.to_dict("list")
    assert pd.read_parquet(passed_through(source, ".parquet"))["zip"].tolist() == ["02134", "10001"]


def test_costs_are_found_by_their_headings(tmp_path):
    (path := tmp_path / "study.xlsx").write_bytes(
        workbook(
            cases=[["age", "urea", "state"], [70, 7.5, "ill"]],
            prices=[["Test", "Price"], ["Feature", "Cost"], [None, "€"], ["Age", "1.250"], ["urea", 1.125]],
            errors=[["ill", "well", "truth", "why"], [0, "2.500", "Ill", "a death"], [1.5, 0, "Well", None]],
        )
    )
    options = Namespace(encoding=None, decimal=",")
    costs = cost_table(str(path), ["age", "urea"], options)
    assert dict(zip(costs["feature"], costs["cost"], strict=True)) == {"age": 1250, "urea": 1.125}
    losses = error_costs(str(path), ["ill", "well"], options)
    assert losses.to_dict("index") == {"ill": {"ill": 0, "well": 2500}, "well": {"ill": 1.5, "well": 0}}
