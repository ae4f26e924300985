"""Any card reads as questions with exclusive answers, in its user's words."""

import math
import re
import sqlite3
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from random_cards import EMPTY, PER_UNIT, PER_UNIT_CASES, random_card, some_cases

from psorisk_ifco import PSORisk, ScoreCard, load_dataset

pytestmark = pytest.mark.filterwarnings("ignore::psorisk_ifco.UnseenValueWarning")
RISKS = {"curve": (-3, 0.5)}


def added_up(card, X):
    points = card.sheet().set_index(["column", "answer"])["points"]
    return sum(answers.map(points[name]).to_numpy() for name, answers in card.answers(X).items())


def holds(answer, x):
    "Whether a reader would tick a printed answer for the number `x`."
    number = r"(-?[\d.]+(?:e-\d+)?)"
    words, _, ruled_out = answer.removesuffix(", or missing").partition(" (not ")
    if ruled_out and x == float(ruled_out.split(")")[0]):
        return False
    for part in re.split(",? or ", words + ruled_out.partition(")")[2]):
        if found := re.fullmatch(rf"(> )?{number}(?: to (< )?{number})?", part):
            low, high = float(found[2]), float(found[4] or (math.inf if found[1] else found[2]))
            if (x > low if found[1] else x >= low) and (x < high if found[3] else x <= high):
                return True
        elif found := re.fullmatch(rf"([<≤≥]) {number}", part):
            cut = float(found[2])
            if {"<": x < cut, "≤": x <= cut, "≥": x >= cut}[found[1]]:
                return True
    return False


@pytest.mark.parametrize("seed", range(60))
def test_answers_are_exclusive_merged_and_add_up(seed):
    card = random_card(seed, 6)
    X, sheet = some_cases(card, 100), card.sheet()
    assert (added_up(card, X) == card.points(X)).all() and not sheet.duplicated(["column", "answer"]).any()
    for column in card.columns:
        own = sheet[sheet["column"] == column.name]
        assert all(first != second for first, second in pairwise(own["points"]))
        if column.kind == "number" and not own["answer"].str.match("Any (other )?number").any():
            for x, answer in set(zip(X[column.name], card.answers(X)[column.name], strict=True)):
                assert math.isnan(x) or [words for words in own["answer"] if holds(words, x)] == [answer]


@pytest.mark.parametrize("name", ["german", "hribm"])
def test_a_new_card_has_no_negative_points(name):
    X, y = load_dataset(name)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.03 * (1 - np.asarray(y, int))[:, None])
    card = PSORisk(10, random_state=0).fit(X, y).card_
    assert card.sheet()["points"].min() == 0 and (added_up(card, X) == card.points(X)).all()
    seen = pd.Series(card.points(X)).value_counts()
    assert {count.score: count.n for count in card.history.counts} == seen.to_dict()


@pytest.mark.parametrize(
    ("lines", "answers"),
    [
        ({"age 65-74": 1, "age >= 75": 2}, ["< 65", "65 to 74", "≥ 75"]),
        ({"gcs <= 8": 2, "gcs 9-12": 1}, ["< 9", "9 to 12", "> 12"]),
        (
            {"bmi < 18.5": 1, "bmi 25-29.9": 1, "bmi >= 30": 2},
            ["< 18.5", "18.5 to < 25", "25 to < 30", "≥ 30"],
        ),
        ({"rate 10-19%": 1, "rate >= 20%": 2}, ["< 10%", "10% to < 20%", "≥ 20%"]),
        ({"n <= 1": -1, "n >= 2": 1}, ["≤ 1", "≥ 2", "Anything else"]),
        ({"level = 1": 1, "level = 2": 3}, ["1", "2", "Any other number"]),
        ({"job is clerk or cook": 1}, ["clerk or cook", "Anything else"]),
        ({"job is Missing": 1, "job is missing": 2}, ['"Missing"', "Missing", "Anything else"]),
        ({"albumin is missing": 1}, ["Missing", "Anything else"]),
    ],
)
def test_typed_in_answers(lines, answers):
    assert ScoreCard.from_lines(lines, **RISKS).sheet()["answer"].tolist() == answers


def test_nobody_falls_between_two_ranges():
    card = ScoreCard.from_lines({"age 65-74": 1, "age >= 75": 2}, **RISKS)
    assert card.points({"age": [64.9, 74, 74.5, 75]}).tolist() == [0, 1, 1, 2]


def test_a_band_outside_the_valid_range_is_no_answer():
    card = ScoreCard.from_lines({"gcs < 3": 3, "gcs < 9": 1, "gcs > 15": 2}, **RISKS)
    assert card.labelled({"gcs": {"range": (3, 15)}}).sheet()["answer"].tolist() == ["3 to < 9", "9 to 15"]


def test_per_unit_and_empty_cards():
    assert "value × 3" in str(PER_UNIT) and EMPTY.sheet().empty and EMPTY.answers({"a": [1]}).shape == (1, 0)
    with pytest.raises(ValueError, match="'dose' is scored per unit"):
        PER_UNIT.answers(PER_UNIT_CASES)


@pytest.fixture(scope="module")
def ward():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "meanbp": rng.normal(75, 15, 2000).round(1),
            "ca_site": rng.choice(["no", "yes", "metastatic"], 2000),
            "sx": rng.integers(0, 2, 2000),
            "lact": np.where(rng.random(2000) < 0.2, np.nan, rng.gamma(2, 1, 2000).round(1)),
            "smokes": rng.choice(["yes", "no"], 2000),
            "grade": pd.Categorical(rng.integers(1, 5, 2000)),
        }
    )
    odds = -2 + 1.5 * (X.meanbp < 60) + 1.5 * (X.ca_site == "metastatic") + 0.7 * (X.ca_site == "yes") + X.sx
    y = pd.Series(rng.random(2000) < 1 / (1 + np.exp(-odds)), name="hospdead")
    return PSORisk(4, random_state=0).fit(X, y).card_, X, y


LABELS = {
    "meanbp": {"label": "Mean arterial pressure", "unit": "mmHg", "range": (0, 300)},
    "ca_site": {"label": "Cancer", "values": {"yes": "Yes, in one site"}},
    "sx": {"label": "Sex", "values": {0: "Female", 1: "Male"}},
    "not on the card": "Anything",
}


def test_words_and_groups_reach_every_view_and_last(ward):
    plain, X, y = ward
    card = plain.labelled(LABELS, title="Admission score", outcome="death", notes="Adults only")
    card = card.grouped({"low": 0, "moderate": 0.2, "high": 0.5})
    assert ScoreCard.from_json(card.to_json()) == card != plain and (card.risk(X) == plain.risk(X)).all()
    for each in card, card.recalibrate(X, y), card.edit(X, y, points={0: 4}):
        for text in str(each), each.to_markdown(), each.to_html(), each._repr_html_():
            assert not re.search(r"meanbp|ca_site|\bsx\b|hospdead", text)
            wanted = (
                "Admission score",
                "Risk of death",
                "Adults only",
                "60 mmHg",
                "Yes, in one site",
                "moderate",
            )
            assert all(words in text for words in wanted)
    reasons = set(card.reasons(X)["reason_1"].dropna())
    assert {"Mean arterial pressure < 60 mmHg", "Sex: Male"} <= reasons and "Cancer: " in str(card.rules(0.5))


@pytest.mark.parametrize("card", [random_card(3), random_card(4), PER_UNIT])
def test_groups_in_sql_are_pythons(card):
    X = PER_UNIT_CASES if card.per_unit else some_cases(card, 60)
    card = card.grouped({"it's low": 0, "mid": np.median(card.risk(X)) - 1e-9, "high": 0.9999})
    with sqlite3.connect(":memory:") as database:
        X.to_sql("cases", database, index=False)
        assert pd.read_sql(card.to_sql("cases"), database)["risk_group"].tolist() == list(card.group(X))


def test_a_published_limit_prints_as_typed():
    card = ScoreCard.from_lines("a: 1\nb: 1\nScore 0 1 2\nRisk (%) <1 1-3 >50").grouped(
        {"low": 0, "up": 0.01}
    )
    card = ScoreCard.from_json(card.to_json())
    assert re.findall(r"\d +(\S+%) +(\w+)", str(card)) == [("<1%", "low"), ("1-3%", "up"), (">50%", "up")]
    assert "<1%" not in str(card.recalibrate({"a": [0, 1], "b": [0, 0]}, prevalence=0.2))


@pytest.mark.parametrize(
    ("line", "meets"),
    [
        ("meanbp > 90", lambda X: X.meanbp > 90),
        ("50 <= meanbp < 70", lambda X: X.meanbp.between(50, 70, "left")),
        ("meanbp = 75", lambda X: X.meanbp == 75),
        ("meanbp is missing", lambda X: X.meanbp.isna()),
        ("lact >= 4", lambda X: X.lact >= 4),
        ("lact >= 4 or missing", lambda X: ~(X.lact < 4)),
        ("ca_site is no", lambda X: X.ca_site == "no"),
        ("ca_site is not yes", lambda X: X.ca_site != "yes"),
        ("not sx", lambda X: X.sx == 0),
        ("smokes", lambda X: X.smokes == "yes"),
        ("smokes is No", lambda X: X.smokes == "no"),
        ("grade >= 3", lambda X: X.grade.astype(int) >= 3),
        ("grade is 2", lambda X: X.grade == 2),
    ],
)
@pytest.mark.parametrize("unseen", ["commonest", "zero"])
def test_an_added_line_leaves_the_others_alone(ward, line, meets, unseen):
    card, X, y = ward
    card, new = replace(card, unseen=unseen), X.assign(meanbp=X.meanbp.mask(X.index < 5))
    edited = card.edit(X, y, points={line: 1})
    known = new.meanbp.notna() | ("missing" in line)
    assert len(edited) == len(card) + 1 and (added_up(edited, new) == edited.points(new)).all()
    assert (edited.points(new) == card.points(new) + meets(new))[known].all()
    assert (edited.edit(X, y, points={line: 0}).points(new) == card.points(new)).all()


def test_a_line_in_other_words_is_changed_and_not_added_twice():
    X = pd.DataFrame({"age": np.arange(40, 100)})
    card = ScoreCard.from_lines({"age 65-74": 1, "age >= 75": 3}, **RISKS)
    edited = card.edit(X, X.age % 30 > 90 - X.age, points={"65 ≤ age ≤ 74": 2})
    assert edited.sheet()["points"].tolist() == [0, 2, 3]


def test_a_fitted_estimator_shows_its_card(ward):
    _, X, y = ward
    assert "Choose one answer" not in PSORisk()._repr_mimebundle_()["text/html"]
    assert "Choose one answer" in PSORisk().fit(X, y)._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize(
    "model", [PSORisk(class_weight="balanced", positive=False), PSORisk.paper(n_iterations=5)]
)
def test_decisions_and_importances(ward, model):
    _, X, y = ward
    model.set_params(random_state=0).fit(X, y)
    assert ((model.decision_function(X) > 0) == model.predict(X)).all()
    card, spreads = model.card_, pd.Series(0.0, X.columns)
    for column in card.columns:
        lines = tuple(line for line in card.conditions if line.column == column.name)
        spreads[column.name] = replace(card, columns=(column,), conditions=lines).points(X).std()
    np.testing.assert_allclose(model.feature_importances_, spreads / spreads.sum(), atol=1e-3)
