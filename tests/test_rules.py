"""Rules and reasons against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from random_cards import EMPTY, PER_UNIT, PER_UNIT_CASES, every_case, flag_card, random_card, some_cases

from psorisk_ifco import ScoreCard
from psorisk_ifco.card.risks import RiskTable

pytestmark = pytest.mark.filterwarnings("ignore::psorisk_ifco.core.columns.UnseenValueWarning")


@pytest.mark.parametrize("seed", range(25))
def test_rules_hold_just_for_the_cases_at_risk(seed):
    card = (
        random_card(seed, 5)
        if seed % 2
        else flag_card(np.random.default_rng(seed).integers(-3, 6, 6), -2, 0.3)
    )
    cases = every_case(card)
    for risk in card.risk_at(card.scores)[::2]:
        rules = card.rules(risk, max_rules=1000)
        held = rules.holds(cases)
        assert rules.complete and (held.any(axis=1) == (card.risk(cases) >= risk)).all()
        assert held[held.sum(axis=1) == 1].any(axis=0).all(), "each rule covers a case that no other does"


def test_the_scores_listed_are_those_that_cases_reach():
    for card in map(random_card, range(30)):
        assert card.scores == sorted(set(card.points(every_case(card)).tolist()))


def test_a_row_alone_scores_as_it_does_in_a_table():
    for card in map(random_card, range(6)):
        plain = some_cases(card, 20)
        single = plain.astype({c.name: "float32" for c in card.columns if c.kind == "number"})
        for cases in single, single.convert_dtypes(), plain.astype("category"), plain.astype(object):
            assert [card.points(cases[at : at + 1])[0] for at in range(20)] == card.points(cases).tolist()


def test_big_cards_are_bounded():
    rules = flag_card(range(51, 101), -19, 0.01).rules(0.5)
    assert len(rules) == 50 and not rules.complete and "only the first 50" in repr(rules)
    assert "any 25 of these 50" in repr(flag_card([1] * 50, -25, 1).rules(0.5))


def test_rules_at_the_extremes():
    assert "No case reaches" in repr(EMPTY.rules(0.5)) and "Every case" in repr(EMPTY.rules(0.1))
    assert PER_UNIT.rules(0.5).min_score == 4 and not PER_UNIT.rules(0.5).complete
    with pytest.raises(ValueError, match="between 0 and 1"):
        EMPTY.rules(70)
    dipping = replace(flag_card([1, 1]), risks=RiskTable((0, 1, 2), (0.1, 0.4, 0.3)))
    assert dipping.rules(0.2).min_score == 1
    with pytest.raises(ValueError, match="falls below it at 2"):
        dipping.rules(0.35)


@pytest.mark.parametrize("seed", range(10))
def test_reasons_are_the_largest_gains_in_order(seed):
    card = random_card(seed)
    cases = every_case(card)
    gains = [each.points[each.column.codes(cases[each.name])] - each.points.min() for each in card.questions]
    reasons = card.reasons(cases, top=2)
    for row, gain in zip(reasons.itertuples(index=False), np.transpose(gains), strict=True):
        for text, points, best in zip(row[::2], row[1::2], np.argsort(-gain, kind="stable"), strict=False):
            assert points == gain[best] and (
                card.features[best] in text if points else not isinstance(text, str)
            )


def test_reasons_say_nothing_false():
    card = ScoreCard.from_lines({"account is none": -3, "age < 30": 1}, curve=(0, 1))
    assert card.reasons({"account": "full", "age": 40})["reason_1"][0] == "account: Anything else (not none)"
    assert (
        replace(card, unseen="commonest").reasons({"account": "none", "age": None})["reason_1"][0]
        == "age is missing (a value was assumed)"
    )
    assert PER_UNIT.reasons(PER_UNIT_CASES).iloc[3, :4].tolist() == [
        "dose > 1.5",
        11995.5,
        "weight < -2",
        5.25,
    ]
    assert card.reasons(every_case(card)[:0]).shape == (0, 6)


@pytest.mark.parametrize("card", [random_card(4), PER_UNIT])
def test_a_dask_table_scores_lazily(card):
    cases = some_cases(card, 30)
    parts = pytest.importorskip("dask.dataframe").from_pandas(cases, npartitions=3)
    for method in card.points, card.risk:
        np.testing.assert_array_equal(
            method(parts).compute(scheduler="synchronous"), method(cases), strict=True
        )
    with pytest.raises(ValueError, match="needs the column"):
        card.points(parts[card.features[1:]])
