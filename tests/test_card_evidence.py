"""What a card may conclude from its rows: the event, blanks, rare labels, weights, and its direction."""

import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from psorisk_ifco import IFCO, PSORisk, ScoreCard, cross_validate, drift
from psorisk_ifco.core.columns import UnseenValueWarning
from psorisk_ifco.core.events import EventWarning

N = 3000
rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.normal(size=N).round(2), "b": rng.normal(size=N).round(2)})
Y = (rng.logistic(size=N) < 1.5 * X["a"] + X["b"] - 1).astype(int)


def fit(X, y, weights=None, **settings):
    return PSORisk(random_state=0, **settings).fit(X, y, weights).card_


def assert_counts_are_the_printed_cards(card, X, y):
    with warnings.catch_warnings(action="ignore"):
        seen = pd.Series(np.asarray(y)).groupby(card.points(X)).agg(["size", "sum"])
    np.testing.assert_allclose(card.history.counts, seen.reset_index())


@pytest.mark.parametrize("labels", [("Charged Off", "Fully Paid"), ("case", "control"), ("B", "G"), (1, 2)])
def test_an_event_that_the_labels_leave_open(labels):
    y = Y.map({1: labels[0], 0: labels[1]})
    with pytest.warns(EventWarning, match="the later one"):
        assert fit(X, y).event == labels[1]
    with pytest.raises(ValueError, match="`directions` depends on it"):
        fit(X, y, directions={"a": 1})
    assert fit(X, y, directions={"a": 1}, positive=labels[0]).conditions == fit(X, Y).conditions


@pytest.mark.parametrize("blanks", [1, 9])
def test_a_few_blanks_teach_nothing(blanks):
    holed = X.assign(a=X["a"].mask(X.index.isin(Y[Y == 1].index[:blanks])))
    card = fit(holed, Y)
    assert "missing" not in card.table().to_string() and card.assumed(holed).sum().to_dict() == {
        "a": blanks,
        "b": 0,
    }
    with pytest.warns(UnseenValueWarning, match=f"'a' \\({blanks} row"):
        card.risk(holed)
    assert_counts_are_the_printed_cards(card, holed, Y)


@pytest.mark.parametrize("kind", ["number", "flag", "category"])
def test_a_neutral_blank_predicts_nothing_even_in_disguise(kind):
    noise = pd.Series(rng.normal(size=N))
    values = {
        "number": noise,
        "flag": (noise > 1).astype(float),
        "category": noise.round().map("c{}".format),
    }[kind]
    table = X.assign(test=values.mask(rng.random(N) < np.where(Y, 0.8, 0.1)))
    assert "test" in fit(table, Y).features
    assert "test" not in fit(table, Y, blanks="neutral").features


def test_a_neutral_blank_takes_the_answer_nearest_the_average():
    grade = pd.Series(rng.choice([0, 1, 2], N, p=[0.5, 0.2, 0.3]))
    y = (rng.random(N) < np.array([0.05, 0.3, 0.7])[grade]).astype(int)
    table = grade.mask(rng.random(N) < np.where(y, 0.5, 0.1)).to_frame("grade")
    card = fit(table, y, blanks="neutral")
    with pytest.warns(UnseenValueWarning):
        low, middle, high, blank = card.points({"grade": [0, 1, 2, np.nan]})
    assert low < blank == middle < high and re.search(rf"† +\+{blank}\n", str(card))
    assert_counts_are_the_printed_cards(card, table, y)


JOB = np.select([X["a"] > 0, X["a"] > -1], ["driver", "clerk"], "nurse").astype(object)
JOB[:40] = [f"call 555-01{i // 4:02}" for i in range(40)]
JOBS = pd.DataFrame({"job": JOB})


@pytest.mark.parametrize("table", [JOBS, JOBS.astype("category")])
def test_a_label_of_under_five_cases_is_kept_nowhere(table):
    cards = [
        fit(table, Y, model_size=8),
        fit(table, Y, np.where(X.index < 40, 90.5, 1)),
        PSORisk.paper(n_iterations=3, random_state=0).fit(table, Y).card_,
        ScoreCard.from_lines({"job is driver": 1}, X=table, y=Y),
    ]
    for card in cards:
        texts = card.to_json(), card.to_html(), card.to_sql("t", reasons=1), str(card), card.to_markdown()
        assert not any("555" in text and "call" in text for text in texts)


def test_frequencies_count_towards_naming_a_label():
    assert "call 555-0100" in fit(JOBS, Y, np.full(N, 2)).columns[0].levels


def test_pooled_labels_pad_out_no_lines_and_are_warned_of():
    card = fit(JOBS, Y, model_size=8)
    named = [frozenset(line.codes) for line in card.conditions]
    assert len({min(codes, frozenset(range(3)) - codes, key=sorted) for codes in named}) == len(named)
    with pytest.warns(UnseenValueWarning, match="'job' \\(2 rows\\)"):
        assert len(set(card.points({"job": ["call 555-0100", "pilot"]}))) == 1


@pytest.mark.parametrize("kind", ["flag", "category", "one of 300", "tail", "spike", "blank"])
def test_a_rare_but_decisive_group_gets_its_line(kind):
    n, draw = 100_000, np.random.default_rng(1)
    is_rare, noise = np.arange(n) < 150, draw.gamma(2, 0.7, n).round(1)
    values = {
        "flag": is_rare,
        "category": np.where(is_rare, "z", draw.choice(list("abcdefg"), n)),
        "one of 300": np.char.add("dealer ", np.where(is_rare, 300, draw.integers(300, size=n)).astype(str)),
        "spike": np.where(is_rare, 7, draw.choice([1, 2, 3, 4, 5, 6, 8, 9], n)),
        "tail": noise + 12 * is_rare,
        "blank": np.where(is_rare, np.nan, noise),
    }
    table = pd.DataFrame({"x": values[kind], "age": draw.integers(20, 90, n)})
    y = draw.random(n) < np.where(is_rare, 0.93, np.where(table["age"] >= 60, 0.15, 0.05))
    assert fit(table, y).risk(table[:150]).mean() > 0.75
    assert IFCO(1e-5, random_state=0).fit(table, y).predict(table[:150]).all()


@pytest.mark.filterwarnings("ignore:No allowed condition")
@pytest.mark.parametrize("seed", range(4))
def test_balancing_makes_no_evidence_out_of_noise(seed):
    noise, y = pd.DataFrame(np.random.default_rng(seed).normal(size=(2000, 30))), np.arange(2000) < 40
    plain = fit(noise, y)
    for card in (
        fit(noise, y, np.where(y, 25, 0.51)),
        fit(noise, y, np.where(y, 49, 1), sampling_weights=True),
    ):
        assert card.conditions == plain.conditions and card.history.notes == plain.history.notes
        assert (
            card.risks.slope == pytest.approx(plain.risks.slope) and abs(card.risk(noise).mean() - 0.5) < 0.02
        )
    assert fit(noise, y, class_weight="balanced").risk(noise).max() < 0.1


def test_the_scale_of_sampling_weights_changes_nothing():
    weights = rng.uniform(0.5, 4, N)
    card, scaled = fit(X, Y, weights), fit(X, Y, 1024 * weights)
    assert card == scaled
    assert np.average(card.risk(X), weights=weights) == pytest.approx(
        np.average(Y, weights=weights), abs=0.005
    )
    assert sum(count.n for count in card.recalibrate(X, Y, sample_weight=1024 * weights).history.counts) < N


def test_class_weights_steer_the_search_but_not_the_risks():
    model = PSORisk(3, class_weight={1: 20}, random_state=0).fit(X, Y)
    assert model.card_.conditions != fit(X, Y, model_size=3).conditions
    assert model.card_.risk(X).mean() == pytest.approx(Y.mean(), abs=1e-4)
    assert (model.predict(X) == (model.card_.risk(X) > 1 / 21)).all()
    assert_counts_are_the_printed_cards(model.card_, X, Y)


@pytest.mark.parametrize(
    "risks",
    [{"risks": {0: 0.7, 1: 0.4, 2: 0.2, 3: 0.05}}, {"curve": (1, -1)}, {"X": X, "y": Y}],
    ids=lambda x: next(iter(x)),
)
def test_a_card_on_which_more_points_are_safer(risks):
    card = ScoreCard.from_lines({"a < 0": 2, "b < 0": 1}, **risks)
    assert card.direction == -1 and ScoreCard.from_json(card.to_json()) == card
    assert card.reasons({"a": 1, "b": -1}).iloc[0, :2].tolist() == ["a ≥ 0", 2]
    rules, is_risky = card.rules(0.3), card.risk(X) >= 0.3
    assert (rules.holds(X).any(axis=1) == is_risky).all() and (
        (card.points(X) <= rules.max_score) == is_risky
    ).all()
    assert card.edit(X, Y, points={0: 3}).direction == -1
    with pytest.raises(ValueError, match="higher risk of the event, unlike on the card"):
        card.recalibrate(X, 1 - Y)


def test_no_estimate_prints_as_certain():
    x = np.arange(2000) < 1000
    card = ScoreCard.from_lines({"x": 1}, X={"x": x}, y=x & (np.arange(2000) > 3))
    assert ">99% (99% to >99%)" in str(card) and "none (<1%)" in str(card) and "100%" not in str(card)


def test_fitting_from_threads_leaves_the_warning_filters_alone():
    def work(seed):
        estimator = (PSORisk, IFCO)[seed % 2](random_state=seed)
        estimator.fit(X[:300].to_numpy(), Y[:300].to_numpy()).predict(X[:300].to_numpy())
        cross_validate(estimator, X[:300], Y[:300], resamples=5)

    work(0), work(1)  # libraries add filters of their own as they are imported
    before = list(warnings.filters)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(16)))
    assert warnings.filters == before


@pytest.mark.parametrize("blanks", [0, 300])
def test_a_declared_code_that_too_few_had_is_unknown(blanks):
    table = X.assign(a=X["a"].mask(X.index < 200, -7).mask(X.index < 2, -9).mask(X.index >= N - blanks))
    card = fit(table, Y, special={"a": [-7, -8, -9]})
    assert card.assumed({"a": [-7, -8, -9], "b": [0, 0, 0]})["a"].tolist() == [False, True, True]
    assert "-9" not in card.table().to_string() and "the code -9" in str(card)
    assert_counts_are_the_printed_cards(card, table, Y)


@pytest.mark.filterwarnings("ignore:Blanks")
def test_words_for_missing_are_neutral_too():
    smoking = np.where(rng.random(N) < np.where(Y, 0.8, 0.1), "NA", rng.choice(["never", "former"], N))
    assert "smoking" not in fit(X.assign(smoking=smoking), Y, blanks="neutral").features


def test_column_order_changes_no_published_card():
    table = X.assign(c=X["a"] > 1, d=X["b"].round())
    one, other = (
        PSORisk.paper(2, n_iterations=3, random_state=0).fit(Z, Y) for Z in (table, table.iloc[:, ::-1])
    )
    np.testing.assert_allclose(one.predict_proba(table), other.predict_proba(table))


def test_drift_sees_undeclared_codes_and_refuses_another_scale():
    table = X.assign(a=(10 * X["a"] + 40).round())
    card = fit(table, Y)
    moved = drift(table, table.assign(a=table["a"].mask(table["a"] < 28, -9)), card).set_index("column")
    assert moved.loc["a", ["shift", "grew_most"]].tolist() == ["major", "-9"]
    with pytest.raises(ValueError, match="percent sign"):
        drift(table, table.assign(a=table["a"].map("{}%".format)), card)
