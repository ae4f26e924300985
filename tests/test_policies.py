"""IFCO as a classifier and as an interviewer, with each of its solvers."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from psorisk_ifco import IFCO, load_dataset
from psorisk_ifco.acquisition import learning

pytestmark = pytest.mark.filterwarnings("ignore::psorisk_ifco.core.columns.UnseenValueWarning")


@parametrize_with_checks([IFCO(random_state=0), IFCO.paper(0.02)])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learn(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def german():
    return load_dataset("german")


@pytest.fixture(
    scope="module",
    params=[
        (False, 12, 2, "planner"),
        (True, 5, 3, "enumeration"),
        (True, 12, 2, "grid"),
        (True, 12, 3, "planner"),
    ],
    ids=str,
)
def fitted(request, german):
    "A policy with group discounts, and held-out rows with blanks, which are answers in some columns."
    published, n_columns, n_classes, solver = request.param
    X, y = german[0].iloc[:, :n_columns], german[1] + (n_classes == 3) * german[1] * (german[0]["age"] > 30)
    rng = np.random.default_rng(0)
    X, cost = X.mask(rng.random(X.shape) < 0.1), rng.uniform(0.2, 0.5, n_columns)
    X.iloc[:900, ::2] = german[0].iloc[:900, :n_columns:2]
    groups = np.resize(["a", "b"], n_columns)
    costs = pd.DataFrame({"feature": X.columns, "cost": cost, "group": groups, "discounted_cost": cost / 4})
    losses = rng.uniform(80, 200, (n_classes, n_classes)) * (1 - np.eye(n_classes))
    model = IFCO(costs, losses, published=published, random_state=0).fit(X[:900], y[:900])
    assert model.solver_ == solver and (model.gap_ is None) == (solver == "planner")
    return model, X[900:]


def test_a_case_asks_and_pays_what_its_row_does(fitted):
    model, X = fitted
    outcome, prices = model.policy_.outcome(X), model.feature_costs.set_index("feature")
    assert outcome.asked.sum(axis=0).max() > 3
    for at, row in enumerate(X.to_dict("records")):
        case, asked, drawn, bill = model.start(), [], set(), 0
        while name := case.question:
            asked.append(name)
            if pd.isna(row[name]) and not case.column.has_missing:
                before = case.belief
                np.testing.assert_allclose(case.skip().belief, before)
                continue
            bill += prices.at[name, "discounted_cost" if prices.at[name, "group"] in drawn else "cost"]
            drawn.add(prices.at[name, "group"])
            case.answer(row[name])
        assert sorted(asked) == sorted(
            np.extract(outcome.asked[:, at], model.policy_.features)
        )  # so none was asked twice
        assert case.cost == pytest.approx(bill) == outcome.cost[at]
        assert case.decision == (None if outcome.undecided[at] else model.classes_[outcome.decision[at]])
        np.testing.assert_allclose(case.belief, outcome.belief[at])


def test_values_that_were_not_acquired_change_nothing(fitted):
    model, X = fitted
    acquired = model.acquired(X)
    scrambled = X.where(acquired, X.sample(frac=1, random_state=0).set_axis(X.index))
    assert not scrambled.equals(X)
    assert model.acquired(scrambled).equals(acquired)
    np.testing.assert_array_equal(model.predict_proba(scrambled), model.predict_proba(X))


def test_known_values_are_free_and_not_asked_again(fitted):
    model, X = fitted
    first = model.start().question
    case = model.start({first: X[first].dropna().iloc[0]})
    assert not case.belief.equals(model.start().belief)
    while case.question:
        assert case.question != first
        case.skip()
    assert case.cost == 0 and case.decision is not None


def test_a_supposed_belief(fitted):
    policy = fitted[0].policy_
    for position, certain in enumerate(np.eye(len(policy.classes))):
        step = policy.step_at({}, certain)
        assert (step.question, step.decision) == (None, position)
    assert policy.step_at({}, policy.start().belief).question is not None
    with pytest.raises(ValueError, match="add up to one"):
        policy.step_at({}, [0.2, 0.2])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(12))
def test_the_published_policy_costs_what_brute_force_says(seed):
    rng, n_classes, sizes = np.random.default_rng(seed), 2 + seed % 2, [2, 3, 3, 2]
    y = rng.integers(n_classes, size=300)
    truth = [rng.dirichlet(np.ones(size), n_classes) for size in sizes]
    X = pd.DataFrame({f"q{k}": [rng.choice(len(p[c]), p=p[c]) for c in y] for k, p in enumerate(truth)})
    costs, losses = rng.uniform(0, 0.1, 4), rng.uniform(1, 3, (n_classes,) * 2) * (1 - np.eye(n_classes))
    counts = [pd.crosstab(X[name], y).to_numpy() + 1 for name in X]
    tables, prior = [n / n.sum(axis=0) for n in counts], np.bincount(y) / len(y)

    def least(masses, remaining):
        asking = (
            costs[k] * masses.sum() + sum(least(masses * p, remaining - {k}) for p in tables[k])
            for k in remaining
        )
        return min([(masses @ losses).min(), *asking])

    model = IFCO.paper(dict(zip(X, costs, strict=True)), losses).fit(X, y)
    every = pd.DataFrame(itertools.product(*map(range, sizes)), columns=X.columns)
    masses = prior * np.prod([table[every[name]] for name, table in zip(X, tables, strict=True)], axis=0)
    paid = (masses * (losses.T[model.predict(every)] + model.cost(every)[:, None])).sum()
    assert paid == pytest.approx(least(prior, set(range(4))), rel=1e-6)
    assert model.gap_ == 0


def test_the_grid_is_widened_when_its_first_guess_is_too_narrow():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=4000)
    X = (rng.random((4000, 15)) < np.where(y, 0.7, 0.3)[:, None]).astype(int)
    model = IFCO.paper(1e-5).fit(X, y)
    assert model.solver_ == "grid" and model.gap_ < 0.01
    assert model.score(X, y) > 0.93


def test_copies_of_a_column_are_not_paid_for_twice():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3000)
    X = pd.DataFrame(dict.fromkeys("abcd", np.where(rng.random(3000) < 0.8, y, 1 - y)))
    assert IFCO(random_state=0).fit(X, y).acquired(X).sum(axis=1).max() == 1
    assert IFCO.paper(0.01).fit(X, y).acquired(X).sum(axis=1).min() > 1


@pytest.mark.parametrize("budget", [1.8, 4])
def test_a_budget_is_kept_and_mostly_used(german, budget):
    X, y = german
    questions = IFCO(question_budget=budget, random_state=0).fit(X, y).acquired(X).sum(axis=1).mean()
    money = IFCO(25, budget=25 * budget, random_state=0).fit(X, y).cost(X).mean()
    assert 0.8 * budget < questions <= budget
    assert 0.8 * budget < money / 25 <= budget


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize("budget", [None, 2.5])
def test_the_order_of_the_columns_changes_nothing(german, published, budget):
    X, y = german[0].iloc[:, :8], german[1]
    X = X.assign(twin=X["checking_status"], mirror=-X["duration"].mask(X.index % 50 == 0))
    X.loc[:4, "credit_amount"] = np.nan
    model = IFCO(0.004, question_budget=budget, published=published, random_state=0)
    one, other = (model.fit(table, y).policy_ for table in (X, X.iloc[:, ::-1]))
    assert one.to_json() == other.to_json()
    known = X.iloc[5, :3]
    assert one.start(known).belief.equals(one.start(known[::-1]).belief)


def test_nor_does_it_in_an_array():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 6))
    y = rng.logistic(X.sum(axis=1)) > 0
    one, other = (IFCO(random_state=0).fit(table, y).predict_proba(table) for table in (X, X[:, ::-1]))
    np.testing.assert_array_equal(one, other)


def test_a_budget_for_the_published_method(german):
    X, y = german[0].iloc[:, :10], german[1]
    assert 2 < IFCO.paper(question_budget=3).fit(X, y).acquired(X).sum(axis=1).mean() <= 3


def test_a_budget_in_the_wrong_unit_is_pointed_out(german):
    with pytest.warns(UserWarning, match="question_budget"):
        IFCO(budget=3).fit(german[0].iloc[:, :4], german[1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"feature_costs": -1}, "feature_costs is -1"),
        ({"feature_costs": [1, 2]}, "must be one number"),
        ({"feature_costs": {"age": -2}}, "cost of 'age' is -2"),
        ({"feature_costs": {"height": 1}}, "'height'"),
        ({"feature_costs": {"age": 1}}, "No cost is given for 'checking_status'"),
        ({"misclassification_costs": np.ones((3, 3))}, r"shape \(3, 3\)"),
        ({"budget": 1, "question_budget": 1}, "not both"),
        ({"question_budget": "many"}, "question_budget must be a number"),
        ({"blanks": "zero"}, "blanks must be"),
        ({"class_weight": {7: 1}}, "class_weight names 7"),
        ({"exclude": ["height"]}, "'height'"),
    ],
)
def test_a_wrong_setting_is_named(german, settings, message):
    with pytest.raises(ValueError, match=message):
        IFCO(**settings).fit(*german)


def test_a_model_past_the_size_limit_is_refused(german, monkeypatch):
    monkeypatch.setattr(learning, "MAX_PARAMETERS", 500)
    with pytest.raises(ValueError, match="the limit is 100"):
        IFCO().fit(*german)


def test_a_thousand_features_and_ten_classes():
    rng = np.random.default_rng(0)
    y, X = rng.integers(10, size=900), rng.normal(size=(900, 1000))
    X[:, 500:504] += 5 * (y[:, None] >> np.arange(4) & 1)
    model = IFCO(random_state=0).fit(X[:800], y[:800])
    assert model.score(X[800:], y[800:]) > 0.85
    assert model.acquired(X[800:]).sum(axis=1).mean() < 6
