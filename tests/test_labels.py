"""Labels, missing codes and ranges, from every kind of file to a fitted model and back."""

import io
import json
import tracemalloc
from contextlib import chdir
from types import SimpleNamespace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy import sparse

from psorisk_ifco import IFCO, PSORisk, ReadingWarning, ScoreCard, read_table, validate
from psorisk_ifco.cli.main import main
from psorisk_ifco.cli.models import load_model
from psorisk_ifco.core.captions import Caption, caption_of, captions_of

pytestmark = pytest.mark.filterwarnings("ignore::psorisk_ifco.core.columns.UnseenValueWarning")
N = 600
LABELS = {
    "pid": "Patient number",
    "age": "Age (years)",
    "race": "Ethnic group",
    "nyha": "NYHA class",
    "smk": "Smoker",
    "pain": "Pain",
    "status": "Status",
}
VALUES = {
    "race": {1: "White", 2: "Black", 3: "Asian", 4: "Other", 9: "Refused"},
    "nyha": {1: "I", 2: "II", 3: "III", 4: "IV"},
    "smk": {0: "Never", 1: "Ever"},
    "pain": {0: "None", 10: "Worst"},
    "status": {1: "Dead", 2: "Alive"},
}


def cohort():
    rng = np.random.default_rng(0)
    ends = {"age": (18, 95), "race": (1, 4), "nyha": (1, 5), "smk": (0, 2), "pain": (0, 11)}
    table = pd.DataFrame({"pid": range(N)} | {name: rng.integers(*pair, N) for name, pair in ends.items()})
    odds = (table.age - 60) / 15 + 2 * (table.race == 2) + 2 * (table.nyha > 2) + 2 * table.smk - 3
    table["status"] = np.where(rng.logistic(size=N) < odds, 1, 2)
    table.loc[:29, "age"], table.loc[20:49, "race"], table.loc[50:51, "race"] = 998, 9, 4
    return table


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("labels")):
        (table := cohort()).to_csv("a.csv", index=False)
        about = {"column_labels": LABELS, "variable_value_labels": VALUES}
        missing = {"age": [{"lo": 997, "hi": 999}], "race": [9]}
        spss = about | {"missing_ranges": missing, "variable_measure": {"nyha": "ordinal", "pain": "nominal"}}
        pyreadstat.write_sav(table, "a.sav", **spss)
        pyreadstat.write_sav(table, "a.zsav", compress=True, **spss)
        tagged = table.astype(object).replace({"age": {998: "a"}, "race": {9: "b"}})
        pyreadstat.write_dta(tagged, "a.dta", missing_user_values={"age": ["a"], "race": ["b"]}, **about)
        pyreadstat.write_xport(table, "a.xpt", column_labels=LABELS, variable_format={"race": "RACEF8."})
        pyreadstat.write_por(table, "a.por", column_labels=list(LABELS.values()))
    return folder


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.fixture
def run(capsys):
    def run(command, *more, status=0):
        capsys.readouterr()
        assert main([*command.split(), *more]) == status
        return capsys.readouterr()

    return run


def rows(path="a.sav", **options):
    X = read_table(path, **options)
    return X, X.pop("status")


@pytest.fixture(scope="module")
def card(folder):
    return PSORisk(random_state=0).fit(*rows(folder / "a.sav")).card_


@pytest.mark.parametrize("path", ["a.sav", "a.zsav", "a.dta"])
def test_codes_are_categories_and_missing_codes_are_blanks(path):
    table, plain = read_table(path), cohort()
    assert table["race"].cat.categories.drop(9, errors="ignore").tolist() == [1, 2, 3, 4]
    assert table["nyha"].cat.ordered == (path != "a.dta") and not table["race"].cat.ordered
    assert table["smk"].dtype == table["pain"].dtype == np.int64
    pd.testing.assert_frame_equal(
        table.astype(float), plain.replace({"age": {998: None}, "race": {9: None}}).astype(float)
    )
    assert {name: caption.label for name, caption in captions_of(table).items()} == LABELS


@pytest.mark.parametrize("path", ["a.xpt", "a.por"])
def test_transport_files_give_their_labels(path):
    table = read_table(path)
    assert (table.to_numpy() == cohort().to_numpy()).all()
    assert [caption.label for caption in captions_of(table).values()] == list(LABELS.values())


def test_a_sas_catalog_beside_the_table_gives_value_labels(tmp_path, folder, monkeypatch):
    (tmp_path / "a.xpt").write_bytes((folder / "a.xpt").read_bytes())
    (tmp_path / "formats.sas7bcat").write_bytes(b"damaged")
    with pytest.warns(ReadingWarning, match="formats.sas7bcat cannot be read"):
        assert read_table(tmp_path / "a.xpt")["race"].dtype == np.int64
    catalog = SimpleNamespace(
        value_labels={"RACEF": VALUES["race"] | {"R": "Refused"}}
    )  # none can be written
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: (None, catalog))
    race = read_table(tmp_path / "a.xpt")["race"]
    assert (
        race.dtype == "category" and caption_of(race).word(2) == "Black" and ".R" in caption_of(race).missing
    )


@pytest.mark.parametrize("path", ["a.sav", "a.dta"])
def test_a_damaged_file_is_named(path, folder, tmp_path):
    (tmp_path / path).write_bytes((folder / path).read_bytes()[:3000])
    with pytest.raises(ValueError, match=f"{path}: This (SPSS|Stata) file cannot be read"):
        read_table(tmp_path / path)


def partitioned(X, y):
    table = X.copy()
    table["status"] = y
    table = dd.from_pandas(table, npartitions=2)
    return PSORisk().fit(table.drop(columns="status"), table["status"]).card_


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: PSORisk().fit(X, y).card_,
        lambda X, y: PSORisk.paper(n_particles=8, n_iterations=3, random_state=0).fit(X, y).card_,
        lambda X, y: IFCO(random_state=0).fit(X, y).policy_,
        partitioned,
    ],
)
def test_captions_reach_every_model(fit):
    X, y = rows()
    model = fit(X, y)
    assert model.heading.outcome == "Status: Dead"
    for column in model.columns:
        assert column.caption == caption_of(X[column.name]) and column.whole == (column.kind == "number")
    assert type(model).from_json(model.to_json()).columns == model.columns


def test_the_event_is_settled_or_named_by_a_code_or_its_label(card):
    X, y = rows()
    assert card.event == 1
    for positive in 2, "alive":
        named = PSORisk(positive=positive).fit(X, y).card_
        assert (named.event, named.heading.outcome) == (2, "Status: Alive")
    typed = ScoreCard.from_lines({"age >= 65": 1}, curve=(0, 1))
    by_label, by_code = (typed.recalibrate(X, y, positive=positive) for positive in ("Dead", 1))
    assert by_label.risks == by_code.risks and by_label.direction == 1
    assert str(validate(typed, X, y, positive="Alive")) == str(validate(typed, X, y, positive=2))
    with pytest.raises(ValueError, match=r"holds 1 \(Dead\) and 2 \(Alive\)"):
        PSORisk(positive="Died").fit(X, y)
    with pytest.raises(ValueError, match=r"blank .* or has a missing code in"):
        PSORisk().fit(*rows(labels={"status": {"missing": 2}}))


def test_several_classes_are_decided_in_words():
    X = read_table("a.sav")
    policy = IFCO(random_state=0).fit(X.drop(columns="nyha"), X["nyha"]).policy_
    assert list(map(type(policy).from_json(policy.to_json()).verdict, range(4))) == ["I", "II", "III", "IV"]


def test_a_later_table_may_hold_codes_or_their_labels(card):
    X, y = rows()
    plain = cohort()
    worded = plain.replace(VALUES | {"pain": {}})
    worded.to_csv("worded.csv", index=False)
    policy = IFCO(random_state=0).fit(X, y).policy_
    for model, score in (card, card.points), (policy, policy.predict_proba):
        for table in plain, worded, read_table("worded.csv", model), read_table("a.csv", model):
            np.testing.assert_array_equal(score(table), score(X))
    assert {"race", "smk", "age"} <= set(card.features) and "4" in card.columns[
        card.features.index("race")
    ].levels


def test_codes_that_changed_their_meaning_are_refused(card):
    with pytest.raises(ValueError, match="'Black' has the code 1, but the model knows it as 2"):
        read_table("a.csv", card, labels={"race": {"values": {1: "Black", 2: "White"}}})


def test_a_value_outside_its_range_is_refused_by_name(card):
    X, y = rows()
    limits = {"age": {"range": (18, 90), "unit": "years"}}
    message = r"'age' \(Age \(years\)\) has 9\d, outside its valid range of 18 to 90 years"
    policy = IFCO(random_state=0).fit(X, y).policy_.labelled(limits)
    for refused in (
        lambda: card.labelled(limits).points(X),
        lambda: policy.predict(X),
        lambda: policy.start({"age": 91}),
        lambda: PSORisk().fit(*rows(labels=limits)),
        lambda: IFCO().fit(*rows(labels=limits)),
    ):
        with pytest.raises(ValueError, match=message):
            refused()
    dose = ScoreCard.from_lines({"dose >= 0.5": 1}, curve=(0, 1)).labelled({"dose": {"range": (0.1, 0.3)}})
    assert dose.points(pd.DataFrame({"dose": [0.1, 0.3]}, dtype="float32")).tolist() == [0, 0]


@pytest.mark.parametrize(
    "declared", [{"missing": [9]}, {"values": {1: "a", 2: "b", 3: "c", 4: "d", 9: "Unknown"}}]
)
def test_neutral_blanks_hold_for_declared_codes(declared):
    X, y = rows("a.csv", labels={"race": declared, "age": {"missing": 998}})
    y = y.where(cohort()["race"] != 9, 1) == 1
    card = PSORisk(blanks="neutral", require=["race"]).fit(X, y).card_
    assert (card.assumed(cohort())["race"] == (cohort()["race"] == 9))[52:].all()
    assert card.assumed(cohort())["race"][20:50].all()


@pytest.mark.parametrize("path", ["a.sav", "a.dta"])
def test_predict_keeps_missing_codes_and_adds_the_group(run, path):
    said = run(
        f"fit {path} --target status --resamples 0 -o c.json --risk-groups low=0,high=30% --title T"
    ).out
    assert "Left out: Patient number (an id)" in said and "nyha" not in said
    expected = (
        cohort().astype(str).replace({"age": {"998": ".a"}, "race": {"9": ".b"}} if "dta" in path else {})
    )
    scored = pd.read_csv(io.StringIO(run(f"predict c.json {path}").out), dtype=str)
    assert (scored[list(LABELS)] == expected).all(axis=None)
    assert (scored["risk_group"] == np.where(scored["risk"].astype(float) < 0.3, "low", "high")).all()
    run(f"predict c.json {path} -o scored.xlsx")
    assert (pd.read_excel("scored.xlsx", engine="openpyxl")[list(LABELS)].astype(str) == expected).all(
        axis=None
    )


TABLE = """Study codebook

Variable Name,Question,UNITS,Value labels,Min,Max,Missing codes,Type,Comment
AGE,Age,years,,18,110,997-999,,x
race,Ethnic group,,"1=White, 2=Black, 3=Asian, 4=Other",,,9,,
nyha,NYHA class,,"1, I | 2, II | 3, III | 4, IV",,,,ordinal,
status,Death,,1=Yes; 2=No,,,,,
"""


def test_a_table_of_labels_as_csv_or_excel(folder):
    (folder / "labels.csv").write_text(TABLE)
    pd.read_csv("labels.csv", skiprows=2).to_excel("labels.xlsx", index=False)
    for labels in "labels.csv", "labels.xlsx":
        table = read_table("a.csv", labels=labels)
        assert caption_of(table["age"]) == Caption("Age", "years", {}, (18, 110), ("997 to 999",))
        assert table["nyha"].cat.ordered and table["race"].isna().sum() == 30


def test_labels_on_the_command_line(run, folder):
    (folder / "labels.csv").write_text(TABLE)
    run("plan a.csv --target status --labels labels.csv --resamples 0 -o p.json --notes Adults")
    heading = load_model("p.json").policy.heading
    assert (heading.outcome, heading.notes) == ("Death", "Adults")
    run("fit a.csv --target status --positive 1 --special age=998 --resamples 0 -o bare.json")
    for document in (
        {"title": "Mine", "labels": {"age": "Age", "status": "Death"}},
        {"title": "Mine", "outcome": "Death", "age": {"label": "Age"}},
    ):
        (folder / "labels.json").write_text(json.dumps(document))
        assert "no labels for 'race'" in run("export bare.json --labels labels.json -o worded.json").err
        card = ScoreCard.load("worded.json")
        assert (card.heading.title, card.heading.outcome, card.columns[0].title) == ("Mine", "Death", "Age")
    run(
        "fit a.sav --target status --positive alive --resamples 0 -o c.json",
        "--order=race=Other,Asian,1,Black",
    )
    assert ScoreCard.load("c.json").event == 2


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("l.csv", "column,label\nagee,Age\n", "name no column of the table.*did you mean 'age'"),
        ("l.csv", "a,b\nage,Age\n", "needs the heading 'column'"),
        ("l.csv", "column,range\nage,adults\n", "Write the range of 'age' as in 0 to 300, not 'adults'"),
        ("l.csv", "column,min,max\nage,90,18\n", "The range of 'age' must be"),
        ("l.csv", "column,label\nage,Age\nage,Years\n", "given twice"),
        ("l.json", "{age: 1}", "not valid JSON"),
        ("l.json", '{"age": {"units": "y"}}', "Did you mean 'unit'"),
    ],
)
def test_faulty_labels_are_explained(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        read_table("a.csv", labels=tmp_path / name)


DICTIONARY = """"Variable / Field Name","Form Name","Field Type","Field Label",\
"Choices, Calculations, OR Slider Labels","Field Note","Text Validation Type OR Show Slider Number",\
"Text Validation Min","Text Validation Max","Identifier?"
study_no,entry,text,Study number,,,,,,
town,entry,text,Town,,,,,,y
age,entry,text,<p><b>Age</b>:</p>,,years,integer,18,110,
kids,entry,radio,Children,"1, 0 | 2, 1 | 3, 2 or more",Ask the mother,,,,
sx,entry,checkbox,Symptoms,"1, Cough | 2, Fever",,,,,
died,exit,yesno,Died,,,,,,
"""
RAW = "study_no,redcap_event_name,town,age,kids,sx___1,sx___2,sx___unk,entry_complete,died,exit_complete"
WORDED = (
    "Study number,Event Name,Town,Age:,Children,Symptoms (choice=Cough),Symptoms (choice=Fever),"
    "sx___unk,Complete?,Died,Complete?"
)


def test_a_redcap_export_reads_alike_raw_and_with_labels(tmp_path, run):
    (tmp_path / "Heart_DataDictionary_2024-01-01.csv").write_text(DICTIONARY, encoding="utf-8-sig")
    (tmp_path / "HeartTwo_DataDictionary_2025-01-01.csv").write_text("another project's")
    raw = ["1,a,Ely,70,2,1,0,0,2,1,2", "2,b,Hull,UNK,1,0,0,1,0,0,0", "3,a,Hull,40,3,0,1,0,0,0,0"] * 20
    worded = [
        "1,A,Ely,70,1,Checked,Unchecked,0,Complete,Yes,Complete",
        "2,B,Hull,Unknown (UNK),0,Unchecked,Unchecked,1,Incomplete,No,Incomplete",
        "3,A,Hull,40,2 or more,Unchecked,Checked,0,Incomplete,No,Incomplete",
    ] * 20
    files = {
        "Heart_DATA_2024-02-01_0900.csv": [RAW, *raw],
        "Heart-All_DATA_LABELS_2024.csv": [WORDED, *worded],
    }
    for name, lines in files.items():
        (path := tmp_path / name).write_text("\n".join(lines))
        X = read_table(path)
        assert X.columns.tolist() == RAW.split(",") and X["kids"][:3].tolist() == [2, 1, 3]
        np.testing.assert_array_equal(X[["age", "sx___1"]][:3], [[70, 1], [np.nan, np.nan], [40, 0]])
        age = caption_of(X["age"])
        assert (age.label, age.unit, age.range) == ("Age", "years", (18, 110)) and not caption_of(
            X["kids"]
        ).unit
        model = PSORisk().fit(X.drop(columns="died"), X["died"])
        assert set(model.card_.history.searched) == {"age", "kids", "sx___1", "sx___2"}
        assert model.ignored_["town"] == "an identifier" and model.card_.heading.outcome == "Died"
        model.card_.save("r.json")
        scored = pd.read_csv(io.StringIO(run("predict r.json", str(path)).out), dtype=str)
        assert scored.iloc[:, :11].agg(",".join, axis=1).tolist() == lines[1:]
    renamed = path.rename(tmp_path / "mine.csv")
    assert read_table(renamed, labels=tmp_path / "Heart_DataDictionary_2024-01-01.csv").equals(X)


@pytest.mark.parametrize("model", [PSORisk(random_state=0), IFCO(random_state=0)])
def test_sparse_input_gives_the_dense_result(model):
    rng = np.random.default_rng(0)
    dense = rng.integers(1, 9, (400, 6)) * (rng.random((400, 6)) < 0.3) * 1.0
    y = dense[:, 0] + dense[:, 3] + rng.normal(size=400) > 3
    dense[:20, 0] = np.nan
    expected = model.fit(dense, y).predict_proba(dense)
    columns = pd.DataFrame(dense).add_prefix("x").astype(pd.SparseDtype(float, 0))
    for X in sparse.csr_matrix(dense), sparse.coo_array(dense), sparse.dok_array(dense), columns:
        np.testing.assert_array_equal(model.fit(X, y).predict_proba(X), expected)


def test_a_sparse_table_is_never_spread_out_whole():
    X = sparse.random_array((20_000, 200), density=0.01, format="csr", rng=0)
    y = X[:, [0, 1, 2]].sum(axis=1) > 0
    PSORisk().fit(X[:2000], y[:2000])  # compiling takes memory too
    tracemalloc.start()
    PSORisk().fit(X, y).card_.points(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.shape[0] * X.shape[1] / 2


def test_a_model_remembers_the_labels_of_columns_that_it_passed_over(run, folder):
    (folder / "labels.csv").write_text(TABLE)
    run("fit a.csv --target status --labels labels.csv --exclude age --resamples 0 -o c.json")
    command = "report c.json a.csv --against age --resamples 5"
    assert run(command).out == run(f"{command} --labels labels.csv").out


def test_a_bare_range_on_a_column_of_percents_is_questioned(tmp_path):
    (path := tmp_path / "loans.csv").write_text("id,ltv\n1,80%\n2,95%\n")
    with pytest.warns(ReadingWarning, match="ends at 10,000%. If you meant 100%, write that, or 1"):
        read_table(path, labels={"ltv": {"range": (0, 100)}})


def test_money_and_missing_codes_are_worded():
    card = ScoreCard.from_lines({"cash < -50": 1, "cash >= 300": -1}, curve=(0, 1))
    card = card.labelled({"cash": {"unit": "$", "missing": ["9.0"], "values": {9: "Refused"}}})
    assert card.sheet()["answer"].tolist() == ["< -$50", "-$50 to < $300", "≥ $300"]
    assert "cash: 9 (Refused) is a blank." in str(card)
