"""The search knows its target only through an Outcome, so a Poisson loss is one more definition."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numba.core.caching import Cache
from scipy.special import xlogy
from sklearn.metrics import roc_auc_score

from psorisk_ifco.card.calibration import calibrate
from psorisk_ifco.core.reading import Reading
from psorisk_ifco.core.rows import MemoryRows
from psorisk_ifco.search.constraints import Constraints, column_rules
from psorisk_ifco.search.default import default_search, search_space
from psorisk_ifco.search.refinement import LOSS, Refiner, best_card, climb, start_at
from psorisk_ifco.swarm.representation import SwarmSettings


class Poisson(NamedTuple):
    "Counts of events over an exposure. The predictor is the log of their rate."

    unused: int = 0

    def row_sums(self, y, weights):
        return weights * y["exposure"].to_numpy(), weights * y["count"].to_numpy()

    def terms(self, predictor, n, events):
        expected = n * math.exp(predictor)
        return expected - events * predictor, events - expected, expected

    def controls(self, n, events):
        return n

    def log_likelihood(self, n, events):
        return xlogy(events, events) - xlogy(events, n) - events


POISSON, WANTED = Poisson(), Constraints(3, 3)
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.random((3000, 8)) < 0.4).add_prefix("flag_")
y = pd.DataFrame({"exposure": rng.integers(2, 17, 3000) / 8})
# Many cells have more events than exposure, which no logistic loss could fit.
y["count"] = rng.poisson(y["exposure"] * np.exp(X @ [0, 0, 0, 0, 0.05, 0.4, -0.8, 1.2] - 0.3))


class PoissonRows(MemoryRows):
    def __init__(self):
        super().__init__(X, y["count"] > 0, None, Reading())

    def load(self, build):
        super().load(lambda values, weights, _: build(values, *POISSON.row_sums(y, weights)))


@pytest.fixture(autouse=True)
def _unsaved(monkeypatch):
    "A saved kernel would name this module, which other processes cannot import."
    monkeypatch.setattr(Cache, "save_overload", lambda *_: None)


def reference(features):
    design = sm.add_constant(np.asarray(features, float))
    return sm.GLM(y["count"], design, sm.families.Poisson(), exposure=y["exposure"]).fit()


def test_the_refinement_fits_a_poisson_regression():
    rows = PoissonRows()
    space = search_space(rows, POISSON, WANTED, np.ones(2))
    rules, no_ridge = column_rules(WANTED, list(X), {}), np.zeros(8)
    refiner = Refiner(rows, POISSON, space.bins.offsets, space.candidates, rules, no_ridge)
    climb(refiner, worst := start_at(refiner, [0, 1, 2]))
    best = min(refiner.tried.values(), key=LOSS)
    assert sorted(best.conditions) == [5, 6, 7]

    fitted = reference(X.iloc[:, best.conditions])
    np.testing.assert_allclose(best.weights, fitted.params, atol=1e-4)
    assert worst.loss - best.loss == pytest.approx(fitted.llf - reference(X.iloc[:, :3]).llf, abs=1e-3)
    conditions, points = best_card(refiner, [best], max_points=3, by_auc=True)
    assert dict(zip(conditions, points, strict=True)) == {5: 1, 6: -2, 7: 3}


def test_a_curve_is_a_poisson_regression_on_the_score():
    scores = X @ [0, 0, 0, 0, 0, 1, -2, 3]
    curve = calibrate(scores, y["exposure"], y["count"], ridge=0, outcome=POISSON)
    np.testing.assert_allclose(curve, reference(scores).params, atol=1e-5)


def test_the_whole_search_runs_on_a_poisson_loss():
    settings = SwarmSettings(3, 3, n_particles=12, n_iterations=3)
    found = default_search(
        PoissonRows(), POISSON, WANTED, settings, 1, np.ones(2), np.random.default_rng(0), False
    )
    lines = {line.column: (line.codes, line.points) for line in found.conditions}
    assert lines == {"flag_7": ((1,), 3), "flag_6": ((0,), 2), "flag_5": ((1,), 1)} and found.has_signal

    # The swarm's AUC compares events with exposure, and comes near that of the true rates.
    scores, weights = np.tile(X @ [0, 0, 0, 0, 0, 1, -2, 3], 2), np.r_[y["exposure"], y["count"]]
    true_auc = roc_auc_score(np.repeat([0, 1], len(X)), scores, sample_weight=weights)
    assert found.history[-1].best_feasible_auc == pytest.approx(true_auc, abs=0.03)
