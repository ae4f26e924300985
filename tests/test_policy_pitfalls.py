"""The inputs that hurt users of other tools, and what a policy makes of each."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from psorisk_ifco import IFCO, ScoreCard
from psorisk_ifco.acquisition.estimator import NoQuestionsWarning
from psorisk_ifco.acquisition.planned import PlannedPolicy
from psorisk_ifco.cli.main import main
from psorisk_ifco.core.chance import NoSignalWarning
from psorisk_ifco.core.columns import UnseenValueWarning
from psorisk_ifco.core.events import EventWarning
from psorisk_ifco.core.notices import collecting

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


@pytest.fixture
def ordered_when_well():
    "A test that says nothing, but is blank for 85% of the ill and 5% of the well."
    rng = np.random.default_rng(0)
    y = (rng.random(4000) < 0.4).astype(int)
    test = rng.choice(["common", "seldom"], 4000, p=[0.97, 0.03])
    X = pd.DataFrame({"test": test, "age": rng.normal(y).round(1)})
    return X.assign(test=X["test"].mask(rng.random(4000) < np.where(y, 0.85, 0.05))), y


def test_a_blank_is_an_answer_where_enough_rows_have_one(model, ordered_when_well):
    X, y = ordered_when_well
    X = X[["test"]].replace("seldom", "common")  # only blankness varies
    np.testing.assert_array_equal(model.fit(X, y).predict(X), X["test"].isna())
    assert (model.cost(X) == 0.003).all() and not model.assumed(X).any(axis=None)
    assert "A blank is an answer, and is charged, in: 'test'" in str(model.policy_)
    blank, skip = model.start().answer(None), model.start().skip()
    assert (blank.decision, blank.cost, skip.decision, skip.cost) == (1, 0.003, None, 0)
    assert blank.belief[1] == pytest.approx(y[X["test"].isna()].mean(), abs=0.01)
    assert model.start({"test": None}).question == "test"


def test_a_few_blanks_teach_nothing(model, table):
    X, y = table
    X.loc[:2, "dose"] = np.nan
    case = model.fit(X[["dose"]], y).start()
    with pytest.warns(UnseenValueWarning, match="skipped"):
        assert (case.answer(None).decision, case.cost) == (None, 0)
    assert "blank" not in str(model.policy_)


def test_neutral_blanks_are_free_skips(model, ordered_when_well):
    X, y = ordered_when_well
    model.set_params(blanks="neutral", feature_costs=0).fit(X, y)
    for age in -1, 0.5, 2:
        rows = pd.DataFrame({"test": ["common", None], "age": age})
        with collecting():
            present, blank = model.predict_proba(rows)[:, 1]
        assert present == pytest.approx(blank, abs=0.06)


def test_a_class_that_always_skips_gives_the_answers_no_meaning(model, ordered_when_well):
    X, y = ordered_when_well
    model.set_params(blanks="neutral").fit(X.assign(test=X["test"].mask(y == 1)), y)
    for answer in "common", "seldom":
        assert model.start({"test": answer}).belief[1] == pytest.approx(y.mean(), abs=0.02)


def test_neutral_blanks_do_not_predict_through_another_column():
    rng = np.random.default_rng(0)
    a, b, c, is_blank = rng.integers(2, size=(4, 6000))
    y = np.where(rng.random(6000) < 0.4, c, b ^ is_blank)
    X = pd.DataFrame({"a": np.where(is_blank, np.nan, a), "b": b, "c": c})
    assert IFCO(0, random_state=0).fit(X, y).score(X, y) > 0.78
    neutral = IFCO(0, blanks="neutral", random_state=0).fit(X, y)
    with collecting():
        np.testing.assert_allclose(neutral.predict_proba(X)[:, 1], np.where(c, 0.7, 0.3), atol=0.06)


def test_skipping_every_question_leaves_no_decision(model, table):
    X, y = table
    case = model.fit(X, y).start()
    while case.question:
        case.skip()
    assert case.decision is None
    rows = X.head(2).astype(object)
    rows.iloc[1] = None
    with pytest.warns(UnseenValueWarning):
        assert model.undecided(rows).tolist() == [False, True] and set(model.predict(rows)) <= {0, 1}
        assert model.assumed(rows).sum(axis=1).tolist() == [0, len(case.history())]
    with pytest.warns(NoQuestionsWarning):
        model.set_params(feature_costs=5).fit(X, y)
    assert model.start().decision is not None and not model.undecided(rows).any()


@pytest.mark.parametrize("kind", ["card", "interview", "policy"])
def test_the_command_marks_assumed_values_and_undecided_rows(kind, tmp_path, capsys):
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 2)), columns=["b", "a"])
    card = ScoreCard.from_lines({"a": 1, "b": 1}, {0: 0.1, 1: 0.6, 2: 0.9})
    policy = IFCO(0.01, [[0, 3], [1, 0]], random_state=0).fit(X, X.any(axis=1)).policy_
    {"card": card, "interview": card.interview(X), "policy": policy}[kind].save(tmp_path / "model.json")

    def scored(rows):
        (tmp_path / "in.csv").write_text("id,b,a\n" + rows)
        with collecting():
            main(["predict", str(tmp_path / "model.json"), str(tmp_path / "in.csv")])
        return pd.read_csv(io.StringIO(capsys.readouterr().out), dtype=str, keep_default_na=False)

    assert "assumed" not in scored("1,0,0\n")
    marked = scored("1,0,0\n2,,\n")
    assert marked.columns[-1] == "assumed" and marked["assumed"].tolist() == ["", "b, a"]
    assert kind == "card" or (marked["decision"] == "").tolist() == [False, True]


def test_rare_labels_are_kept_nowhere(model, table):
    X, y = table
    X.loc[:23, "ward"] = [f"Dr Rare {at // 4}" for at in range(24)]
    policy = model.fit(X[["ward"]], y).policy_
    assert "Rare" not in policy.to_json() + str(policy)
    with pytest.warns(UnseenValueWarning, match="among the rare labels in 'ward'"):
        case = policy.start().answer("east")
        np.testing.assert_allclose(case.belief, policy.predict_proba(X.head(1))[0])
        assert case.cost == 0.003 and policy.assumed(X)["ward"].sum() == 24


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
    X.loc[:19, "dose"] = "n/a"
    assert column_of(model.fit(X, y), "dose").has_missing
    X["dose"] = X["dose"].mask(model.acquired(X)["dose"].cumsum() == 1, "high")
    for use in (model.predict, lambda X: model.fit(X, y), lambda _: model.start({"dose": "high"})):
        with pytest.raises(ValueError, match=r"'dose'.*'high'"):
            use(X)


@pytest.mark.parametrize("cell", ["high", "<0.75", "0.5%"])
def test_a_cell_that_is_not_asked_for_can_hold_anything(model, table, cell):
    X, y = table
    y = y.where(X["ward"] != "None", 1)
    asked = model.set_params(feature_costs={"dose": 0.04, "ward": 0.001, "smoker": 1}).fit(X, y).acquired(X)
    spoilt = X.assign(dose=X["dose"].astype(object).where(asked["dose"], cell))
    assert 0 < asked["dose"].mean() < 1
    np.testing.assert_array_equal(model.predict_proba(spoilt), model.predict_proba(X))
    with pytest.raises(ValueError, match="'dose'"):
        model.predict(X.assign(dose=cell))


def test_no_cut_off_needlessly_straddles_a_limit():
    rng = np.random.default_rng(0)
    value = np.exp(rng.normal(2, 1.5, 3000)).round(1)
    y = rng.random(3000) < np.where(value >= 50, 0.8, 0.05)
    for share in 0.02, 0.5, 1:
        X = pd.DataFrame({"lab": np.where((value < 5) & (rng.random(3000) < share), "<5", value.astype(str))})
        model = IFCO(random_state=0).fit(X, y)
        assert min(column_of(model, "lab").cuts) >= 5
        assert model.predict({"lab": ["<5", "900"]}).tolist() == [False, True]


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
    assert all(dose.labels[dose.code(cut)].startswith((f"{cut:g} to", f"≥ {cut:g}")) for cut in dose.cuts)


@pytest.mark.parametrize(("well", "ill"), [("good", "bad"), ("no", "yes"), (-1, 1), (False, True)])
def test_the_belief_is_in_the_event(model, table, well, ill):
    X, y = table
    labels, worst = y.map({0: well, 1: ill}), {"dose": 1.1, "ward": "None", "smoker": True}
    assert model.fit(X, labels).predict(worst)[0] == ill
    assert model.explain(worst)["belief"].iloc[-1] > 0.5
    assert model.set_params(positive=well).fit(X, labels).explain(worst)["belief"].iloc[-1] < 0.5


def test_an_event_that_the_labels_do_not_settle_is_pointed_out(model, table):
    X, y = table
    with pytest.warns(EventWarning, match="later one, 2"):
        assert model.fit(X, y + 1).policy_.event == 1
    assert model.set_params(positive=1).fit(X, y + 1).policy_.event == 0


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
    with collecting():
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


@pytest.mark.parametrize("weights", [(0.51, 25), (1, 49)], ids=["fractions", "declared"])
def test_balancing_weights_are_no_evidence(weights):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 30)), np.arange(2000) < 40
    model = IFCO(sampling_weights=weights[0] == 1, random_state=0)
    with pytest.warns(NoSignalWarning):
        model.fit(X, y, np.where(y, weights[1], weights[0]))
    np.testing.assert_allclose(model.predict_proba(X), 0.5, atol=0.001)


def test_beliefs_are_at_the_prevalence_under_the_weights(model, table):
    X, y = table[0][["smoker"]], table[1]
    weights = np.where(y, 0.025, 0.04)
    model.fit(X, y, weights)
    assert model.start().belief[1] == pytest.approx(np.average(y, weights=weights))
    among_smokers = np.average(y[X["smoker"]], weights=weights[X["smoker"]])
    assert model.start().answer(True).belief[1] == pytest.approx(among_smokers, abs=0.01)


def test_class_weight_scales_mistakes_and_leaves_beliefs(model, table):
    X, y = table
    priced = clone(model).set_params(misclassification_costs=[[0, 1], [6, 0]]).fit(X, y)
    loaded = PlannedPolicy.from_json(model.set_params(class_weight={1: 6}).fit(X, y).policy_.to_json())
    for policy in loaded, IFCO(**loaded.settings).fit(X, y).policy_:
        np.testing.assert_equal(policy.outcome(X), priced.policy_.outcome(X))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.02)
    assert model.predict(X).mean() > y.mean() + 0.1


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
