"""An interview decides as its card does, on every possible input."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from random_cards import (
    EMPTY,
    PER_UNIT,
    PER_UNIT_CASES,
    every_case,
    falling,
    flag_card,
    random_card,
    some_cases,
)

from psorisk_ifco import ScoreCard
from psorisk_ifco.acquisition.interview import Interview
from psorisk_ifco.acquisition.policy import Policy
from psorisk_ifco.acquisition.walk import SKIP
from psorisk_ifco.core.columns import UnseenValueWarning

pytestmark = [
    pytest.mark.filterwarnings("ignore::psorisk_ifco.core.columns.UnseenValueWarning"),
    pytest.mark.filterwarnings("ignore:The card names"),
]


def random_interview(seed):
    card, rng = random_card(seed), np.random.default_rng(seed)
    rows = some_cases(card, 200)
    costs = dict(zip(card.features, rng.integers(0, 5, 4).tolist(), strict=True))
    return card, card.interview(rows, float(rng.choice(card.risk(rows))), costs)


@pytest.mark.parametrize("seed", range(20))
def test_every_input_with_blanks_and_new_categories(seed):
    card, interview = random_interview(seed)
    cases = every_case(card)
    expected = card.risk(cases) >= interview.threshold
    for policy in interview, Interview.from_json(interview.to_json()), pickle.loads(pickle.dumps(interview)):
        assert (policy.predict(cases) == expected).all()
    # Values that were not asked for make no difference.
    scrambled = cases.where(
        interview.acquired(cases), cases.sample(frac=1, random_state=0).set_axis(cases.index)
    )
    np.testing.assert_array_equal(interview.predict_proba(scrambled), interview.predict_proba(cases))


def test_every_input_of_a_card_too_large_to_plan_exactly(monkeypatch):
    rng = np.random.default_rng(0)
    card = flag_card(rng.choice([-2, 1, 1, 2, 5], 14), -5, 0.5)
    interview = card.interview(pd.DataFrame(rng.random((500, 14)) < 0.3, columns=card.features))
    cases = pd.DataFrame(itertools.product([0, 1], repeat=14), columns=card.features)
    assert not interview.exact and (interview.predict(cases) == (card.risk(cases) >= 0.5)).all()
    # Rows that share a step fare as they would alone.
    codes = rng.choice(np.array([0, 1, SKIP], np.uint8), (14, 300), p=[0.5, 0.45, 0.05])
    together = interview.follow(codes)
    monkeypatch.setattr(Interview, "situation", Policy.situation)
    np.testing.assert_equal(together, interview.follow(codes))
    assert repr(interview).count("\n") < 65 and "…" in repr(interview)


@pytest.mark.parametrize("seed", range(8))
def test_a_case_with_skips_gives_the_true_range(seed):
    _, interview = random_interview(seed)
    card, cases = interview.card, every_case(interview.card)
    risks, codes = card.risk(cases), {c.name: c.codes(cases[c.name]) for c in card.columns}
    answerable = np.all([codes[c.name] != c.new_code for c in card.columns], axis=0)
    rows = cases[answerable].sample(25, replace=True, random_state=0)
    found = interview.acquired(rows).to_numpy(), interview.undecided(rows)
    for row, asked, undecided in zip(rows.to_dict("records"), *found, strict=True):
        case, possible = interview.start(), np.ones(len(cases), bool)
        while (column := case.column) is not None:
            if pd.notna(row[column.name]) or column.has_missing:
                possible &= codes[column.name] == column.code(row[column.name])
            case.answer(row[column.name])
        assert set(case.history()["question"]) == set(rows.columns[asked])
        assert case.risk_range == pytest.approx((risks[possible].min(), risks[possible].max()))
        decisions = set(risks[possible] >= interview.threshold)
        assert case.decision == (decisions.pop() if len(decisions) == 1 else None)
        assert undecided == (case.decision is None)


def test_a_blank_that_the_card_scores_is_an_answer_and_a_skip_is_not():
    card = ScoreCard.from_lines({"lab >= 5": 1, "lab is missing": 2}, {0: 0.1, 1: 0.3, 2: 0.8})
    interview = card.interview(pd.DataFrame({"lab": [1, 9, None]}), feature_costs=4)
    blank, skip = interview.start().answer(None), interview.start().skip()
    assert (blank.decision, blank.cost, blank.risk_range) == (1, 4, (0.8, 0.8))
    assert (skip.decision, skip.cost, skip.risk_range) == (None, 0, (0.1, 0.8))
    assert skip.belief[1] == pytest.approx(0.4)
    assert not interview.assumed({"lab": [None]}).any(axis=None)


@pytest.mark.parametrize("seed", range(6))
def test_a_card_whose_risk_falls_is_asked_as_its_mirror_image(seed):
    card = random_card(seed)
    lines = tuple(replace(line, points=-line.points) for line in card.conditions)
    mirrored, cases = falling(replace(card, conditions=lines)), some_cases(card, 200)
    threshold = float(np.median(card.risk(cases)))
    one, other = (each.interview(cases, threshold) for each in (card, mirrored))
    assert mirrored.direction == -1 and other.flow_chart() == one.flow_chart()
    np.testing.assert_equal(other.outcome(cases), one.outcome(cases))
    assert (other.predict(cases) == (mirrored.risk(cases) >= threshold)).all()


def test_known_values_are_not_asked_for():
    card = flag_card([3, 1, 1], -4, 1)
    interview = card.interview(every_case(card).assign(id=1))
    assert interview.start({"x0": 0, "id": 7}).decision == 0
    assert interview.start({"x1": 1}).answer(1).decision == 1


def test_a_typed_in_card_learns_the_other_categories():
    card = ScoreCard.from_lines(
        {"job is cook": 1, "job is missing": 2}, curve=(-1, 1), event="bad", non_event="good"
    )
    with pytest.warns(UnseenValueWarning):
        card.points({"job": "clerk"})
    interview = card.interview(pd.DataFrame({"job": ["cook", "clerk"] * 5}))
    assert interview.start().answer("clerk").decision == "good"
    assert interview.predict({"job": ["cook", "clerk", None]}).tolist() == ["bad", "good", "bad"]


def test_cards_that_need_no_questions_or_cannot_stop_early():
    assert EMPTY.interview(PER_UNIT_CASES).predict(PER_UNIT_CASES).tolist() == [0] * 5
    card = flag_card([1, 1])
    no_rows = pd.DataFrame(columns=card.features)
    assert [card.interview(no_rows, threshold).start().decision for threshold in (0.01, 0.99)] == [1, 0]
    with pytest.raises(ValueError, match="'dose' per unit"):
        PER_UNIT.interview(PER_UNIT_CASES)
    with pytest.raises(ValueError, match="No cost is given for 'x1'"):
        card.interview(no_rows, feature_costs={"x0": 1})
