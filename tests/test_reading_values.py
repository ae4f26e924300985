"""One reader: a value means the same in a file, a DataFrame, a typed answer and a typed-in card."""

import datetime
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from psorisk_ifco import IFCO, PSORisk, ScoreCard, read_table
from psorisk_ifco.cli.asking import read_answer
from psorisk_ifco.core.columns import UnseenValueWarning
from psorisk_ifco.data.cells import ReadingWarning

N = 1500
rng = np.random.default_rng(0)
RATE = rng.integers(50, 250, N) / 10
HIGH = RATE >= 15
Y = (rng.random(N) < np.where(HIGH, 0.7, 0.05)).astype(int)
NOISE = rng.normal(size=N).round(2)


def card_on(values, **settings):
    return PSORisk(1, random_state=0, **settings).fit(pd.DataFrame({"x": values, "noise": NOISE}), Y).card_


def policy_on(values):
    return IFCO(random_state=0).fit(pd.DataFrame({"x": values}), Y).policy_


def flags(model, *values):
    "Whether the model gives each value the high risk."
    frame = pd.DataFrame({"x": values})
    risk = model.risk(frame) if isinstance(model, ScoreCard) else model.predict_proba(frame)[:, 1]
    return (risk > 0.4).tolist()


@pytest.fixture
def as_file(tmp_path):
    def saved(values, *model, **options):
        pd.DataFrame({"x": values, "noise": NOISE[: len(values)]}).to_csv(tmp_path / "t.csv", index=False)
        return read_table(tmp_path / "t.csv", *model, **options)

    return saved


SPELLED = {
    "x ≥ 15%": [f"{x}%" for x in RATE],
    "x ≥ 15": [str(x).replace(".", ",") for x in RATE],
    "x ≥ 15000": [f"{1000 * x:,.0f}" for x in RATE],
    "x ≥ 1500": [f"${100 * x:,.2f}" for x in RATE],
}


@pytest.mark.parametrize("line", SPELLED)
def test_text_in_a_frame_is_read_as_in_a_file(as_file, line):
    from_frame, from_file = (
        card_on(SPELLED[line]),
        PSORisk(1, random_state=0).fit(as_file(SPELLED[line]), Y).card_,
    )
    assert from_frame == from_file and from_frame.table()["condition"].tolist() == [line]
    assert flags(ScoreCard.from_json(from_frame.to_json()), *SPELLED[line][:50]) == HIGH[:50].tolist()


@pytest.mark.parametrize("fit", [card_on, policy_on])
def test_a_percent_column_refuses_a_number_that_lost_its_sign(fit):
    model = fit(SPELLED["x ≥ 15%"])
    assert flags(model, "6%", "22%", "0.06", "0.22", "0", "300%") == [False, True, False, True, False, True]
    assert flags(model, 0.06, 0.22) == [False, True]
    for values in [6], [0.06, 22.0], ["6%", "7%", "22"], ["1"]:
        with pytest.raises(ValueError, match="'x' holds percents"):
            flags(model, *values)


@pytest.mark.parametrize("fit", [card_on, policy_on])
def test_a_percent_sign_is_refused_only_where_it_changes_the_scale(fit):
    assert flags(fit(RATE / 100), "6%", "22%") == [False, True]
    for values in ["22%"], ["6", "7", "22%"]:
        with pytest.raises(ValueError, match="'x' was fitted on numbers without a percent sign"):
            flags(fit(RATE), *values)


def test_a_file_keeps_its_unit_with_or_without_the_model(as_file):
    card = card_on(RATE)
    for frame in as_file(["6%", "22%"]), as_file(["6%", "22%"], card), as_file(["6", "22%"], card):
        with pytest.raises(ValueError, match="without a percent sign"):
            card.points(frame)
    assert card.points(as_file(["6%", "22%"]) * 100).tolist() == [0, 1]


def test_another_unit_is_refused():
    with pytest.warns(ReadingWarning, match="without the unit 'kg'"):
        card = card_on([f"{x} kg" for x in RATE])
    assert flags(card, "22 kg", "22KG", "6") == [True, True, False]
    with pytest.raises(ValueError, match="is in 'kg', but its value 22 is in 'lb'"):
        flags(card, "22 lb")
    with pytest.raises(ValueError, match="'5k' does not have the same sign or unit"):
        flags(card_on(RATE), "5k")


def test_percents_are_asked_for_and_typed_in_as_percents():
    column = card_on(SPELLED["x ≥ 15%"]).columns[0]
    assert [column.code(read_answer(column, typed)) for typed in ("6", "20", "20 %", "0,5")] == [0, 1, 1, 0]
    typed = ScoreCard.from_lines({"x 15-30%": 1}, {0: "5%", 1: "70,5%"})
    assert typed.table()["condition"][0] == "15% ≤ x ≤ 30%" and flags(typed, "6%", 0.22) == [False, True]
    with pytest.raises(ValueError, match="holds percents"):
        flags(typed, 22)
    assert card_on(SPELLED["x ≥ 15%"], cutoffs={"x": ["14%"]}).columns[0].cuts == (0.14,)
    with pytest.raises(ValueError, match="14 would be 1400%"):
        card_on(SPELLED["x ≥ 15%"], cutoffs={"x": [14]})


LIMITED = np.where(RATE < 8, "<8", np.where(RATE > 22, ">22", RATE.astype(str)))


@pytest.mark.parametrize("fit", [card_on, policy_on])
def test_limits_lie_beyond_their_numbers(fit):
    model = fit(LIMITED)
    assert flags(model, "<8", "≤ 7", ">22", "900") == [False, False, True, True]
    assert flags(model, *LIMITED) == HIGH.tolist()
    with pytest.raises(ValueError, match="'<20' could be on either side"):
        flags(model, "<20")


def test_a_few_wide_limits_cost_no_cut_off():
    assert card_on(np.where(np.arange(N) < 5, "<100", LIMITED)).columns[0].cuts == (15,)


def test_bands_stay_categories():
    bands = np.select([RATE < 10, RATE < 15], ["<100", "100-999"], ">=1000")
    years = np.select([RATE < 10, RATE < 15], ["< 1 year", "2 years"], "10+ years")
    assert [card_on(values).columns[0].kind for values in (bands, years)] == ["category", "category"]


@pytest.mark.parametrize(
    "dtype",
    [
        "float32[pyarrow]",
        "Float32",
        "float32",
        "float16",
        "float64[pyarrow]",
        "Sparse[float32]",
        "category",
        object,
    ],
)
def test_every_numeric_type_agrees_with_the_print(dtype):
    card = ScoreCard.from_lines({"x >= 0.7": 1, "x > 0.8": 1}, curve=(0, 1))
    values = pd.Series([0.6, 0.7, 0.8, 0.9], dtype="float32" if dtype == "category" else None).astype(dtype)
    assert card.points(values.to_frame("x")).tolist() == [0, 1, 1, 2]


@pytest.mark.parametrize("fit", [card_on, policy_on])
@pytest.mark.parametrize("words", [("yes", "no"), ("Y", "N"), (True, False), (1, 0)])
def test_yes_and_no_in_any_spelling(fit, words):
    model = fit(np.where(HIGH, *words))
    with warnings.catch_warnings(action="error"):
        assert flags(model, "yes", "Yes", "Y", "TRUE", True, 1, 1.0, "1") == [True] * 8
        assert flags(model, "no", "NO", "n", False, 0) == [False] * 5


def test_spellings_in_a_training_frame_are_one_label():
    clean = np.where(HIGH, "Renter", "Owner")
    with pytest.warns(ReadingWarning, match="was read as"):
        assert card_on(np.where(np.arange(N) % 7, clean, np.char.upper(clean))) == card_on(clean)
    assert flags(card_on(clean), "renter", " OWNER\xa0") == [True, False]


def test_letter_case_counts_where_it_tells_labels_apart():
    card = card_on(np.select([HIGH, RATE < 9], ["aa", "AA"], "Aa"))
    assert flags(card, "aa", "AA", "Aa") == [True, False, False]
    with pytest.warns(UnseenValueWarning):
        flags(card, "aA")


MONTHS = pd.Series(pd.to_datetime(np.where(HIGH, "2024-05-01", "2023-11-01")))


@pytest.mark.parametrize(
    "dates",
    [
        *(
            MONTHS.dt.strftime(form)
            for form in ("%Y-%m-%d", "%Y-%m", "%b-%Y", "%d.%m.%Y", "%Y-%m-%dT%H:%M:%SZ")
        ),
        *(MONTHS.dt.to_period(period) for period in "MQ"),
        MONTHS.dt.to_period("Q").astype(str),
        MONTHS.dt.date,
        MONTHS.astype(str).astype("category"),
        MONTHS.dt.date.astype(pd.ArrowDtype(pa.date32())),
    ],
    ids=lambda dates: f"{dates.dtype} {dates[0]}",
)
def test_dates_are_left_out_in_every_type(dates):
    X = pd.DataFrame({"x": dates, "rate": RATE})
    assert PSORisk().fit(X, Y).ignored_ == {"x": "a date or time"}


def test_a_duration_is_a_number_of_days(as_file):
    waits = pd.Series(pd.to_timedelta(RATE, unit="D"))
    card = card_on(waits)
    assert card.table()["condition"][0] == "x ≥ 15" and card.columns[0].unit == "days"
    for same in waits.astype(object), waits.astype("duration[ns][pyarrow]"):
        assert card_on(same) == card
    assert PSORisk(1, random_state=0).fit(as_file(waits), Y).card_ == card
    assert flags(card, datetime.timedelta(hours=24 * 20), "3 days", 16) == [True, False, True]


@pytest.mark.parametrize("form", ["{:03}xx", "9{:02}XX", "0{:02}34"])
def test_a_code_stays_text(as_file, form):
    codes = [form.format(int(2 * x)) for x in RATE]
    assert as_file(codes)["x"].tolist() == codes and card_on(codes).columns[0].kind == "category"


def test_the_decimal_option_reaches_every_column(tmp_path):
    (tmp_path / "t.csv").write_text("a\tb\tc\n1.234\t1,250\t<1.000\n2.500\t7\t2.000\n3.000\t8\t3.000\n")
    table = read_table(tmp_path / "t.csv", decimal=",")
    assert table.iloc[0].tolist() == [1234, 1.25, "<1000"]
    (tmp_path / "t.csv").write_text("a\tb\n0.5\t1\n1.234\t2\n")
    with pytest.raises(ValueError, match="do not have the decimal mark ','"):
        read_table(tmp_path / "t.csv", decimal=",")


def test_codes_below_counts_are_pointed_out():
    counts = np.where(np.arange(N) < 90, -7 - np.arange(N) % 3, RATE.astype(int))
    with pytest.warns(ReadingWarning, match="-9, -8, -7 in 'x'.*special="):
        card_on(counts)
    with warnings.catch_warnings(action="error"):
        card_on(counts, special={"x": [-7, -8, -9]})


def test_a_workbooks_percent_format_is_a_unit(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="xlsxwriter") as book:
        pd.DataFrame({"noise": NOISE, "x": RATE / 100}).to_excel(book, index=False, startrow=2, startcol=1)
        book.sheets["Sheet1"].set_column(2, 2, None, book.book.add_format({"num_format": "0.0%"}))
    table = read_table(tmp_path / "t.xlsx")
    assert PSORisk(1).fit(table, Y).card_.table()["condition"][0] == "x ≥ 15%"
    with pytest.raises(ValueError, match="without a percent sign"):
        card_on(RATE).points(table)


def test_shares_refuse_a_percent_even_if_their_unit_was_lost():
    with pytest.raises(ValueError, match="holds shares, but has 6"):
        flags(card_on(RATE / 100), 0.2, 6)
    assert flags(card_on(RATE / 100), 0.01, 0.9) == [False, True]
    with pytest.raises(ValueError, match="without a percent sign"):
        card_on(RATE, cutoffs={"x": ["15%"]})


@pytest.mark.parametrize("fit", [card_on, policy_on])
def test_a_second_laboratorys_limit_hides_no_cut_off(fit):
    model = fit(np.where((np.arange(N) % 10 == 0) & (RATE < 20), "<20", RATE.astype(str)))
    assert flags(model, 14, 16) == [False, True]


def test_measurements_in_a_categorical_and_counts_that_end_in_a_plus():
    assert card_on(pd.Categorical(LIMITED)) == card_on(LIMITED)
    assert flags(card_on(np.where(RATE >= 20, "20+", RATE.astype(int).astype(str))), "20+", 30, 6) == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("labels", [("a/a", "A/A", "A/a"), ("aabb", "AABB", "AaBb"), ("dce", "DCe", "DcE")])
def test_genotypes_stay_apart(labels):
    assert flags(card_on(np.select([HIGH, RATE < 9], labels[:2], labels[2])), *labels) == [True, False, False]


@pytest.mark.filterwarnings("ignore:Blanks")
def test_a_typed_in_genotype_matches_no_other():
    assert flags(ScoreCard.from_lines({"x is aa": 1}, {0: 0.1, 1: 0.9}), "aa", "AA", "Aa") == [
        True,
        False,
        False,
    ]


def test_one_is_yes_when_asked():
    column = card_on(np.where(HIGH, "Yes", "No")).columns[0]
    assert [read_answer(column, typed) for typed in ("1", "0", "y")] == ["Yes", "No", "Yes"]


@pytest.mark.parametrize("name", ["USUBJID", "patient_nbr", "SK_ID_CURR", "full name"])
def test_a_persons_id_is_left_out_although_it_repeats(name):
    people = np.arange(N) // 6
    X = pd.DataFrame({name: [f"Person {i}" for i in people] if " " in name else people, "rate": RATE})
    assert PSORisk().fit(X, Y).ignored_ == {name: "an id"}
