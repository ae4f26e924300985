"""The default for two classes: a routine where columns add up, and a tree where they interact."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from psorisk_ifco import IFCO
from psorisk_ifco.acquisition.planned import PlannedPolicy
from psorisk_ifco.core.saving import ModelFileError

pytestmark = pytest.mark.filterwarnings("ignore::psorisk_ifco.core.columns.UnseenValueWarning")


def adding(X):
    return X.iloc[:, :8] @ np.linspace(1, 0.3, 8)


def switching(X):
    return X["x0"] + 3 * np.where(X["x0"] > 0, X["x1"], X["x2"])


def table(log_odds, n_rows, seed=0, n_columns=12):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    return X, (rng.random(n_rows) < expit(log_odds(X))).to_numpy(int)


def routine_of(model):
    return [model.policy_.features[at] for at in model.policy_.numbers.routine.order]


@pytest.fixture(scope="module", params=[adding, switching])
def fitted(request):
    model = IFCO(0.003, random_state=0).fit(*table(request.param, 3000))
    assert bool(routine_of(model)) == (request.param is adding)
    return model, request.param


def test_it_comes_close_to_knowing_the_truth(fitted):
    model, log_odds = fitted
    X, y = table(log_odds, 4000, seed=1)
    assert model.score(X, y) > np.mean((log_odds(X) > 0) == y) - 0.03
    assert model.acquired(X).sum(axis=1).mean() < 6
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.02)


def test_values_that_were_not_asked_for_change_nothing(fitted):
    model, log_odds = fitted
    X, other = (table(log_odds, 500, seed)[0] for seed in (1, 2))
    X, other = X.mask(other > 1.2), other.mask(X > 1.2)  # skips, both asked for and not
    scrambled = X.where(model.acquired(X), other)
    np.testing.assert_array_equal(model.predict_proba(scrambled), model.predict_proba(X))
    loaded = PlannedPolicy.from_json(model.policy_.to_json())
    np.testing.assert_array_equal(loaded.predict_proba(scrambled), model.predict_proba(X))
    for at in range(30):
        steps = model.explain(X.iloc[at])
        assert steps["belief"].iloc[-1] == pytest.approx(model.predict_proba(X[at : at + 1])[0, 1])


def test_known_values_count_in_any_order():
    model = IFCO(0.003, random_state=0).fit(*table(adding, 3000))
    first, second, third = routine_of(model)[:3]
    asked, known = model.start().answer(0.3).answer(-0.3), model.start({second: -0.3, first: 0.3})
    assert asked.question == known.question == third and asked.belief.equals(known.belief)
    assert model.start({third: 2}).belief[1] > 0.6 > 0.4 > model.start({third: -2}).belief[1]
    assert model.policy_.actions(asked, [0.001, 0.5, 0.999])["question"].tolist() == [None, third, None]


def test_a_cheap_column_is_found_in_a_wide_table():
    X, y = table(lambda X: 3 * X["x0"] + 0.8 * X["x1"], 2000, n_columns=2)
    copies = np.random.default_rng(1).normal(X[["x0"]], 0.5, (2000, 80))
    X = X.join(pd.DataFrame(copies).add_prefix("copy"))
    assert routine_of(IFCO({name: 0.01 if name == "x1" else 2 for name in X}).fit(X, y)) == ["x1"]


def test_a_rare_event_in_a_long_table_keeps_its_rate():
    X, y = table(lambda X: adding(X) - 6, 40_000)
    model = IFCO(0.01, [[0, 1], [100, 0]], random_state=0).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.15)
    assert model.predict(X)[y == 1].mean() > 0.7


def test_a_routine_that_does_not_fit_its_file_is_refused():
    policy = IFCO(random_state=0).fit(*table(adding, 500)).policy_
    routine = policy.numbers.routine
    for change in (
        {"order": routine.order * 0},
        {"order": routine.order + 12},
        {"points": routine.points[..., :2]},
        {"points": routine.points * np.nan},
        {"bounds": routine.bounds[1:]},
    ):
        broken = PlannedPolicy(policy.about, policy.numbers._replace(routine=routine._replace(**change)))
        with pytest.raises(ModelFileError, match=next(iter(change))):
            PlannedPolicy.from_json(broken.to_json())
