"""The views of cards and policies, on awkward tables."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_wine

import psorisk_ifco as pi

PRICE, BAND = r"price $\oops_$", "_band $"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({PRICE: rng.normal(size=400), BAND: rng.choice(["$0-$5", r"$\x$", None], 400)})
    X["flag"] = rng.random(400) < 0.5
    y = X[PRICE] + (X[BAND] == "$0-$5") + X["flag"] + rng.normal(0, 0.5, 400) > 1
    return X, y.map({True: "$yes^$", False: "$no_$"})


def test_every_plot_draws_on_its_axes_with_labels_and_survives_dollar_signs(table):
    X, y = table
    policy, row = pi.IFCO(0.002, random_state=0).fit(X, y), X[X[BAND].isna()].iloc[0]
    dependence = pi.partial_dependence(policy, X, y, columns=list(X), resamples=2)
    views = [
        (pi.plot_belief_trace, pi.belief_trace(policy, row)),
        (pi.plot_decision_regions, pi.decision_regions(policy, row)),
        (pi.plot_importance, pi.importance(policy, X)),
        (pi.plot_sparsity, pi.sparsity_stability(policy, X, y, X[:2].set_axis([PRICE, BAND]), resamples=2)),
        (pi.plot_cost_curve, pi.cost_curve(policy, X, y, budgets=[0.003])),
        *((pi.plot_partial_dependence, dependence[dependence["column"] == name]) for name in X),
    ]
    for plot, data in views:
        ax = Figure().subplots()
        assert plot(data, ax) is ax and ax.get_xlabel() and ax.get_ylabel()
        ax.figure.draw_without_rendering()


def test_a_cards_partial_dependence_is_the_mean_risk_of_the_changed_table(table):
    X, y = table
    card = pi.PSORisk(random_state=0).fit(X, y).card_
    for point in pi.partial_dependence(card, X, columns=[BAND, "flag"]).itertuples():
        assert point.risk == pytest.approx(card.risk(X.assign(**{point.column: point.value})).mean())


def test_alternatives_run_out_gracefully_and_keep_constraints(table):
    found = pi.alternatives(pi.PSORisk(2, require=PRICE), *table, n=9, tolerance=1, resamples=5)
    assert len(found.cards) == 3 and all(PRICE in card.features for card in found.cards.values())


def test_views_of_three_classes_from_an_array():
    X, y = load_wine(return_X_y=True)
    policy = pi.IFCO(random_state=0).fit(X, y)
    np.testing.assert_allclose(pi.belief_trace(policy, X[0]).iloc[-1], policy.predict_proba(X[:1])[0])
    risks = [pi.partial_dependence(policy, X, columns="x6", event=label)["risk"] for label in range(3)]
    np.testing.assert_allclose(sum(risks), 1)
    with pytest.raises(ValueError, match="two classes"):
        pi.decision_regions(policy, X[0])
    with pytest.raises(ValueError, match="which class"):
        pi.partial_dependence(policy, X, columns="x6")
