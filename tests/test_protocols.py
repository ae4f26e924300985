"""A protocol is its page, and keeps the limits that it was given."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from random_cards import random_protocol, some_cases
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from psorisk_ifco import (
    IFCO,
    ModelFileError,
    NoQuestionsWarning,
    NoSignalWarning,
    Protocol,
    load_dataset,
    validate,
)
from psorisk_ifco.core.saving import checksum

pytestmark = pytest.mark.filterwarnings("ignore::psorisk_ifco.core.columns.UnseenValueWarning")


def table(n, seed=0, prevalence=0.3):
    "Six tests, from strong to useless."
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < prevalence).astype(int)
    return pd.DataFrame(rng.normal(np.outer(y, [1.2, 0.9, 0.7, 0.6, 0.5, 0])), columns=list("abcdef")), y


@pytest.fixture(scope="module")
def german():
    X, y = load_dataset("german")
    X = X.astype({"purpose": object}).assign(duration=X["duration"].mask((y == 1) & (X["age"] % 5 == 0)))
    return X, y, IFCO.protocol(0.003, positive=1).fit(X, y)


def by_hand(protocol, X):
    "Each row's decision and last question, from the sheet and the stops alone."
    points, endings = protocol.sheet().set_index(["column", "answer"])["points"].to_dict(), []
    stops = list(protocol.stops().itertuples(index=False))
    for answers in protocol.answers(X).to_dict("records"):
        total = 0
        for count, (column, no_at_most, yes_at_least) in enumerate(stops, 1):
            total += points[column, answers[column]]
            if total <= no_at_most or total >= yes_at_least:
                endings.append((protocol.classes[protocol.event ^ (total <= no_at_most)], count))
                break
    return endings


def check_page(protocol, X):
    decisions, counts = zip(*by_hand(protocol, X), strict=True)
    assert protocol.predict(X).tolist() == list(decisions)
    asked = np.arange(len(protocol.features)) < np.array(counts)[:, None]
    assert (protocol.acquired(X)[protocol.features] == asked).all(axis=None)


@pytest.mark.parametrize("seed", range(12))
def test_the_page_is_the_whole_model_and_a_live_case_follows_it(seed):
    protocol = random_protocol(seed)
    check_page(protocol, cases := some_cases(protocol, 300))
    outcome = protocol.outcome(cases)
    for row in range(10):
        steps = protocol.explain(cases.iloc[[row]])
        assert steps["column"].tolist() == protocol.features[: outcome.asked[:, row].sum()]
        assert steps["cost"].sum() == outcome.cost[row]
        assert steps["belief"].iloc[-1] == pytest.approx(outcome.belief[row, protocol.event])


def test_a_learned_page_holds_on_blanks_and_new_categories(german):
    X, _, model = german
    damaged = X.astype(object).mask(np.random.default_rng(0).random(X.shape) < 0.15)
    damaged.loc[::7, ["purpose", "checking_status"]] = "unheard of"
    check_page(model.policy_, damaged)
    assert "† Assumed for a value" in repr(model.policy_) and "A blank is an answer in duration" in repr(
        model.policy_
    )


def test_a_cell_that_is_not_asked_for_has_no_effect(german):
    X, _, model = german
    assert (model.predict(X.astype(object).where(model.acquired(X), "no reply")) == model.predict(X)).all()
    with pytest.raises(ValueError, match="no reply"):
        model.predict(X.assign(duration="no reply"))


def test_it_is_small_and_every_question_is_reached(german):
    X, y, model = german
    protocol = model.policy_
    sheet, last, stops = protocol.sheet(), protocol.stops().iloc[-1], protocol.risk_table()
    assert sheet["points"].between(0, 9).all() and (sheet.groupby("column")["points"].min() == 0).all()
    assert sheet.groupby("column").size().between(2, 6).all() and 3 <= len(protocol.features) <= 10
    assert last["yes_at_least"] == last["no_at_most"] + 1 and model.acquired(X)[last["column"]].sum() >= 20
    ends = pd.DataFrame({"at": model.acquired(X).sum(axis=1), "yes": model.predict(X), "y": y})
    counted = ends.groupby(["at", "yes"])["y"].agg(["size", "mean"])
    np.testing.assert_allclose(stops.query("n > 0")[["share", "observed"]], counted / [1000, 1])


def test_skips_are_free_and_alone_decide_nothing(german):
    model = german[2]
    case = model.start()
    while case.question:
        case.skip()
    assert (case.decision, case.cost) == (None, 0)
    case = model.start({"duration": 20, "own_telephone": "yes"})
    assert case.question == model.policy_.features[1] and (total := case.step.total) > 0
    assert case.choose(last := case.choices[-1]).step.total == total + last.points


def test_copies_give_the_same_page(german):
    X, y, model = german
    copies = [
        pickle.loads(pickle.dumps(model)),
        clone(model).fit(X.iloc[::-1, ::-1], y[::-1]),
        IFCO(**model.policy_.settings).fit(X, y),
    ]
    for protocol in Protocol.from_json(model.policy_.to_json()), *(each.policy_ for each in copies):
        assert repr(protocol) == repr(model.policy_)


@pytest.mark.parametrize(
    ("part", "value"),
    [("no", None), ("points", [0]), ("yes", [0, 5, 1]), ("yes", [10**30, 5, 1]), ("no", [1, 2, 3])],
)
def test_a_file_that_does_not_add_up_is_refused(german, part, value):
    document = json.loads(german[2].policy_.to_json())
    document["model"]["stages"][-1][part] = value
    with pytest.raises(ModelFileError, match="A protocol must"):
        Protocol.from_json(json.dumps(document | {"checksum": checksum(document["model"])}))


def test_labels_reach_every_page_and_are_saved(german):
    X, _, model = german
    labels = {"checking_status": {"label": "Account", "values": {"<0": "Overdrawn"}}}
    labelled = model.policy_.labelled(labels, title="Screen", outcome="default", notes="New customers")
    protocol = Protocol.from_json(labelled.to_json())
    for page in repr(protocol), protocol._repr_html_(), protocol.to_markdown(), protocol.to_html():
        assert all(word in page for word in ("Account", "Overdrawn", "Screen", "default", "New customers"))
        assert "checking_status" not in page
    assert "checking_status" in protocol.acquired(X) and (protocol.predict(X) == model.predict(X)).all()
    assert model._repr_mimebundle_()["text/plain"] == repr(model.policy_)


def test_validation_knows_its_table(german):
    X, y, model = german
    protocol = Protocol.from_json(model.policy_.to_json())
    assert validate(protocol, X, y, resamples=5).kind == "internal"
    report = validate(protocol, X[:600], y[:600])
    assert report.kind != "internal" and "Total ≥" in report.to_html()


def test_weights_are_copies_and_the_event_may_come_first():
    X, y = table(400)
    times = np.random.default_rng(0).integers(1, 4, 400)
    weighted = IFCO.protocol().fit(X, y, times).policy_
    assert repr(weighted) == repr(IFCO.protocol().fit(X.loc[X.index.repeat(times)], y.repeat(times)).policy_)
    flipped = IFCO.protocol(positive=0).fit(X, 1 - y, times)
    assert (flipped.predict(X) == 1 - weighted.predict(X)).all()


def test_dear_misses_and_class_weights_raise_the_sensitivity():
    X, y = table(2000)
    models = IFCO.protocol(), IFCO.protocol(0.01, [[0, 1], [5, 0]]), IFCO.protocol(class_weight={1: 5})
    plain, dear, weighted = (model.fit(X, y).predict(X) for model in models)
    assert dear[y == 1].mean() > plain[y == 1].mean() + 0.2 and (dear == weighted).all()


@pytest.mark.parametrize("budget", [5, 12, 20])
def test_a_budget_is_nearly_all_spent(budget):
    X, y = load_dataset("german")
    costs = dict.fromkeys(X, 3) | {"checking_status": 10, "savings_status": 10, "credit_history": 25}
    spent = IFCO.protocol(costs, budget=budget, random_state=0).fit(X, y).cost(X).mean()
    assert 0.9 * budget <= spent <= budget


def test_a_budget_of_questions_and_a_most():
    X, y = table(2000)
    asked = IFCO.protocol(question_budget=2, max_questions=4).fit(X, y).acquired(X).sum(axis=1)
    assert 1.9 <= asked.mean() <= 2 and asked.max() <= 4


def test_stages_keep_their_order_and_a_panel_is_paid_once():
    X, y = table(3000)
    costs = pd.DataFrame(
        {"feature": list("abcdef"), "cost": 0.01, "group": [None, "lab", "lab", None, None, None]}
    )
    costs["discounted_cost"] = [0.01, 0, 0, 0.01, 0.01, 0.01]
    model = IFCO.protocol(costs, ask_order=[["d", "e", "f"], ["b", "c"]]).fit(X, y)
    order, asked = "".join(model.policy_.features), model.acquired(X)
    assert order.endswith("bca") and "f" not in order and "c (free)" in repr(model.policy_)
    np.testing.assert_allclose(model.cost(X), 0.01 * asked.drop(columns="c").sum(axis=1))


@pytest.mark.parametrize(("name", "side", "least"), [("sensitivity", 1, 0.9), ("specificity", 0, 0.8)])
def test_a_minimum_is_met_on_new_rows(name, side, least):
    new, truth = table(20_000, seed=99)
    models = [
        IFCO.protocol(random_state=0, **{f"min_{name}": least}).fit(*table(800, seed)) for seed in range(6)
    ]
    rates = [np.mean(model.predict(new)[truth == side] == side) for model in models]
    assert least - 0.005 <= np.mean(rates) <= least + 0.035
    assert f"Expected {name} on new cases" in repr(models[0].policy_)


def test_two_minimums_buy_more_questions_or_are_refused():
    (X, y), (new, truth) = table(4000), table(20_000, seed=99)
    both = (
        IFCO.protocol(0.1, min_sensitivity=0.85, min_specificity=0.72, random_state=0).fit(X, y).predict(new)
    )
    assert both[truth == 1].mean() > 0.83 and 1 - both[truth == 0].mean() > 0.7
    with pytest.raises(ValueError, match=r"cannot both be met.* specificity can be about 0\.[56]"):
        IFCO.protocol(min_sensitivity=0.95, min_specificity=0.9, random_state=0).fit(X, y)


def test_a_minimum_with_prices_in_money_still_asks_and_says_what_it_is():
    X, y = table(1000)
    with pytest.warns(UserWarning, match="merely a cheap protocol"):
        model = IFCO.protocol(20, min_sensitivity=0.9, random_state=0).fit(X, y)
    assert 0.9 <= model.predict(X)[y == 1].mean() < 0.96


def test_a_protocol_that_asks_nothing_says_so():
    X, y = table(500)
    with pytest.warns(NoSignalWarning):
        noise = IFCO.protocol(min_sensitivity=0.9).fit(X[["f"]], y)
    with pytest.warns(NoQuestionsWarning, match="same money"):
        protocol = IFCO.protocol(5).fit(X, y).policy_
    assert noise.predict(X[["f"]]).all() and not protocol.predict(X).any() and protocol.start().decision == 0
    assert protocol.sheet().empty and protocol.stops().empty and protocol.risk_table().empty
    assert all(
        "NO to everyone" in page for page in (repr(protocol), protocol.to_markdown(), protocol.to_html())
    )


@pytest.mark.parametrize(
    ("model", "classes", "message"),
    [
        (IFCO.protocol(min_sensitivity=0.9), ["case", "control"], "min_sensitivity depends on it"),
        (IFCO.protocol(min_specificity=1), [0, 1], "below 1"),
        (IFCO.protocol(min_sensitivity=0.9), [0] * 20 + [1], "needs 10 cases of each class"),
        (IFCO.protocol(max_questions=2.5), [0, 1], "whole number from 1 to 30"),
        (IFCO.protocol(ask_order=[["a"], ["b", "a"]]), [0, 1], "'a' in two stages"),
        (IFCO.protocol(ask_order=[["g"]]), [0, 1], "ask_order"),
        (IFCO.protocol(), [0, 1, 2], "Only binary"),
        (IFCO(max_questions=3), [0, 1], "is for a protocol"),
    ],
)
def test_bad_settings_are_named(model, classes, message):
    with pytest.raises(ValueError, match=message):
        model.fit(table(100)[0], np.resize(classes, 100))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learn():
    check_estimator(IFCO.protocol(random_state=0))
