"""The inputs that hurt users of other tools, and what a policy makes of each."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from psorisk_ifco import IFCO
from psorisk_ifco.acquisition.estimator import NoQuestionsWarning
from psorisk_ifco.acquisition.planned import PlannedPolicy
from psorisk_ifco.data.columns import UnseenValueWarning
from psorisk_ifco.score.evidence import NoSignalWarning

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=[False, True], ids=["default", "published"])
def model(request):
    return IFCO(0.003, published=request.param, random_state=0)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "dose": rng.integers(1, 12, 600) * 0.1,
            "ward": rng.choice(["north", "south", "None"], 600),
            "smoker": rng.random(600) < 0.4,
        }
    )
    odds = 6 * (X["dose"] - 0.7) + 2.5 * (X["ward"] == "None") + 2 * X["smoker"] - 1
    return X, pd.Series(rng.logistic(odds) > 0, name="ill").astype(int)


def column_of(model, name):
    return model.policy_.columns[model.policy_.positions[name]]


@pytest.mark.parametrize(("name", "value"), [("dose", np.nan), ("ward", None), ("ward", "east")])
def test_an_unseen_value_is_a_skip_with_one_warning(model, table, name, value):
    X, y = table
    rows = X[model.fit(X, y).acquired(X)[name]].head(3).assign(**{name: value})
    with pytest.warns(UnseenValueWarning, match=rf"'{name}' \(3 rows\)") as caught:
        beliefs = model.predict_proba(rows)
    assert len(caught) == 1
    case = model.start()
    while case.question:
        case.skip() if case.question == name else case.answer(rows.iloc[0][case.question])
    np.testing.assert_allclose(beliefs[0], case.belief)


def test_blanks_where_nothing_is_asked_are_silent(model, table):
    X, y = table
    paid_for = X.astype(object).where(model.fit(X, y).acquired(X), None)
    assert paid_for.isna().any(axis=None)
    np.testing.assert_array_equal(model.predict_proba(paid_for), model.predict_proba(X))


def test_special_codes_and_blanks_never_sort_as_numbers(model, table):
    X, y = table
    X.loc[:59, "dose"], y[:60], X.loc[60:99, "dose"] = -999, 1, np.nan
    model.set_params(special={"dose": [-999]}).fit(X, y)
    assert min(column_of(model, "dose").cuts) > 0
    assert model.start({"dose": -999}).belief[1] > 0.7 > 0.3 > model.start({"dose": 0.1}).belief[1]
    assert model.start({"dose": np.nan}).belief.equals(model.start().belief)


def test_types_do_not_matter(model, table):
    X, y = table
    X["dose"] = X["dose"].round(1)
    expected = clone(model).fit(X, y).predict_proba(X)
    untidy = X.assign(
        dose=X["dose"].astype(str), ward=X["ward"].astype(object), smoker=X["smoker"].astype(int)
    )
    np.testing.assert_array_equal(model.fit(untidy, y).predict_proba(X), expected)
    np.testing.assert_array_equal(model.predict_proba(untidy), expected)
    np.testing.assert_array_equal(model.predict_proba(X.astype({"dose": np.float32})), expected)


def test_text_among_numbers(model, table):
    X, y = table
    X["dose"] = X["dose"].astype(object)
    X.loc[0, "dose"] = "n/a"
    assert column_of(model.fit(X, y), "dose").has_missing
    X.loc[0, "dose"] = "<5"
    for use in (model.predict, lambda X: model.fit(X, y), lambda X: model.start(X.iloc[0])):
        with pytest.raises(ValueError, match="'dose' holds numbers, but '<5'"):
            use(X)


def test_categories_coded_as_integers(model, table):
    X, y = table
    X["ward"] = X["ward"].map({"north": 10, "None": 20, "south": 30})
    declared = clone(model).set_params(categorical=["ward"]).fit(X, y)
    assert column_of(declared, "ward").levels == ("10", "20", "30")
    X["ward"] = pd.Categorical(X["ward"], [30, 10, 20], ordered=True)
    assert column_of(model.fit(X, y), "ward").levels == ("30", "10", "20")


def test_ids_constants_and_empty_columns_are_never_asked_and_need_no_cost(model, table):
    X, y = table
    wide = X.assign(patient_id=np.argsort(np.argsort(y)), site="A", note=np.nan, secret=y)
    model.set_params(feature_costs=dict.fromkeys(X, 0.003), exclude=["secret"]).fit(wide, y)
    assert model.ignored_ == {
        "patient_id": "an id",
        "site": "constant",
        "note": "empty",
        "secret": "excluded",
    }
    assert not model.acquired(wide)[list(model.ignored_)].any(axis=None)
    assert model.start(wide.iloc[0]).question is None


def test_cut_offs_are_short_and_applied_as_printed(model, table):
    X, y = table
    dose = column_of(model.fit(X, y), "dose")
    assert all(len(repr(cut)) <= 4 for cut in dose.cuts)
    assert all(dose.labels[dose.code(cut)].startswith((f"{cut:g} ≤", "dose ≥")) for cut in dose.cuts)


@pytest.mark.parametrize(("well", "ill"), [("good", "bad"), ("no", "yes"), (1, 2), (-1, 1), (False, True)])
def test_the_belief_is_in_the_event(model, table, well, ill):
    X, y = table
    labels, worst = y.map({0: well, 1: ill}), {"dose": 1.1, "ward": "None", "smoker": True}
    assert model.fit(X, labels).predict(worst)[0] == ill
    assert model.explain(worst)["belief"].iloc[-1] > 0.5
    assert model.set_params(positive=well).fit(X, labels).explain(worst)["belief"].iloc[-1] < 0.5


@pytest.mark.parametrize("n_rows", [12, 400])
def test_separable_data_gives_no_certainty(model, n_rows):
    X = pd.DataFrame({"x": np.r_[np.linspace(0, 1, n_rows // 2), np.linspace(9, 10, n_rows // 2)]})
    beliefs = model.fit(X, X["x"] > 5).predict_proba(X + 0.01)
    assert 0 < beliefs.min() < beliefs.max() < 1
    assert log_loss(X["x"] > 5, beliefs) < np.log(2)


def test_noise_is_named_and_nothing_is_asked():
    rng, honest = np.random.default_rng(0), 0
    for _ in range(20):
        X, y = rng.normal(size=(300, 20)), rng.integers(2, size=300)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = IFCO(0.0, random_state=0).fit(X, y)
        honest += [w.category for w in caught] == [NoSignalWarning] and not model.acquired(X).any(axis=None)
    assert honest >= 18


def test_a_table_with_no_usable_column(model):
    with pytest.raises(ValueError, match="'site' is constant"):
        model.fit(pd.DataFrame({"site": ["A"] * 30}), [0, 1, 1] * 10)


def test_huge_numbers(model, table):
    X, y = table
    X = X.assign(dose=(X["dose"] - 0.6) * 1.7e308 * 2, stamp=2**62 + np.arange(600) % 50)
    assert model.fit(X, y).score(X, y) > 0.75


def test_a_target_in_another_order_is_pointed_out(model, table):
    X, y = table
    with pytest.warns(UserWarning, match="order"):
        model.fit(X, y.set_axis(y.index[::-1]))


def test_prices_that_nothing_can_repay_are_named(model, table):
    with pytest.warns(NoQuestionsWarning, match="same money"):
        model.set_params(feature_costs=5).fit(*table)


@pytest.mark.parametrize(
    ("labels", "message"),
    [([1], "one class"), ([0, 1, None], "blank"), ([0.5, 1.5], "continuous"), (range(150), "limit is 100")],
)
def test_a_bad_target(model, table, labels, message):
    with pytest.raises(ValueError, match=message):
        model.fit(table[0], pd.Series(np.resize(list(labels), 600)))


def test_weights_are_frequencies(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2500, 5)))  # enough rows for the mixture to sample them
    y, weights = X.sum(axis=1) + rng.normal(size=2500) > 0, rng.choice([0, 1, 2, 40], 2500)
    rows = rng.permutation(np.repeat(range(2500), weights))
    repeated = clone(model).fit(X.iloc[rows], y.iloc[rows])
    np.testing.assert_allclose(
        model.fit(X, y, weights).predict_proba(X), repeated.predict_proba(X), atol=1e-6
    )


def test_grid_search_on_a_raw_frame(model, table):
    search = GridSearchCV(Pipeline([("ifco", model)]), {"ifco__feature_costs": [0.003, 0.03]}, cv=2)
    assert search.fit(*table).best_score_ > 0.7


def test_one_row_and_extra_reordered_or_missing_columns(model, table):
    X, y = table
    expected = model.fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(model.predict_proba(X.iloc[:, ::-1].assign(extra=1)), expected)
    np.testing.assert_array_equal(model.predict_proba(X.iloc[7].to_dict()), expected[7:8])
    assert model.predict(X.head(0)).shape == (0,)
    with pytest.raises(ValueError, match="needs the column 'ward'"):
        model.predict(X.drop(columns="ward"))


def test_save_then_load_keeps_results_settings_and_text(model, table, tmp_path):
    X, y = table
    name = "=\"<script>'é"
    X = X.rename(columns={"ward": name}).replace("north", "=1+1")
    costs = {
        "feature": list(X),
        "cost": [2, 3, 1],
        "group": ["a", "a", None],
        "discounted_cost": [1, 2, None],
    }
    model.set_params(feature_costs=pd.DataFrame(costs), misclassification_costs=np.array([[0, 90], [200, 0]]))
    model.fit(X, y).policy_.save(tmp_path / "policy.json")
    loaded = PlannedPolicy.load(tmp_path / "policy.json")
    assert loaded.about == model.policy_.about
    assert loaded.target == "ill" and "=1+1" in loaded.columns[loaded.positions[name]].levels
    for ours, theirs in zip(loaded.outcome(X), model.policy_.outcome(X), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert IFCO(**loaded.settings).fit(X, y).policy_.to_json() == loaded.to_json()
