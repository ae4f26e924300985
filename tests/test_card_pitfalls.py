"""Inputs on which scorecard tools commonly go wrong."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss

from psorisk_ifco import IFCO, PSORisk, load_dataset
from psorisk_ifco.core.chance import NoSignalWarning
from psorisk_ifco.core.columns import UnseenValueWarning


def patients(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 91, n),
            "dose": rng.integers(0, 11, n) / 10,
            "smoker": rng.random(n) < 0.3,
            "ward": rng.choice(["north", "south", "east", "west"], n, p=[0.55, 0.15, 0.15, 0.15]),
        }
    )
    log_odds = 1.5 * (X.age >= 70) + 1.2 * (X.dose >= 0.7) + X.smoker - 1.3 * (X.ward == "north") - 1
    return X, pd.Series(rng.logistic(size=n) < log_odds, name="died").astype(int)


def fit(X, y, sample_weight=None, **settings):
    return PSORisk(**{"model_size": 4, "random_state": 0, **settings}).fit(X, y, sample_weight).card_


def lines(card):
    return dict(card.table()[["condition", "points"]].to_numpy())


X, y = patients()


def test_the_true_conditions_are_found():
    assert set(lines(fit(X, y))) == {
        "age ≥ 70",
        "dose ≥ 0.7",
        "smoker: yes (1)",
        "ward is east, south or west",
    }


@pytest.mark.parametrize("make", [PSORisk, PSORisk.paper])
def test_an_unseen_value_scores_as_the_commonest_band_with_one_warning(make):
    card = make(random_state=0).fit(X[["smoker", "ward"]], y).card_
    odd = pd.DataFrame({"smoker": [None, None, 0], "ward": ["north", "attic", None]})
    with pytest.warns(UnseenValueWarning, match=r"'ward' \(2 rows\)") as caught:
        points = card.points(odd)
    assert len(caught) == 1 and "'smoker' (2 rows)" in str(caught[0].message)
    assert set(points) == set(card.points({"smoker": False, "ward": "north"}))


def test_blanks_and_special_codes_never_sort_as_numbers():
    rng = np.random.default_rng(1)
    lab = rng.choice([1.0, 2, 3, 4, -999, np.nan], 6000)
    outcome = rng.logistic(size=6000) < np.select([lab == -999, np.isnan(lab), lab >= 3], [2, 0.5, 0.5], -2)
    card = fit(pd.DataFrame({"lab": lab}), outcome, model_size=2, special={"lab": [-999]})
    low, high, special, blank = card.points(pd.DataFrame({"lab": [-998, 4, -999, np.nan]}))
    assert special > high == blank > low
    assert "-999" in str(card) and "missing" in str(card).lower()


@pytest.mark.parametrize("dtype", [str, object, "float32", "Float64"])
def test_the_type_of_a_number_or_flag_does_not_matter(dtype):
    recast = X.astype({"age": dtype, "dose": dtype, "smoker": dtype})
    assert fit(recast, y) == fit(X, y)
    np.testing.assert_equal(fit(X, y).points(recast), fit(recast, y).points(X.astype({"smoker": int})))


def test_a_missing_marker_is_missing_and_other_text_is_an_error():
    dose = X.dose.astype(object)
    assert fit(X.assign(dose=dose.mask(X.index < 99, "n/a")), y) == fit(
        X.assign(dose=X.dose.mask(X.index < 99)), y
    )
    typed = X.assign(dose=dose.mask(X.index == 5, "pending"))
    for action in lambda: fit(typed, y), lambda: fit(X, y).points(typed):
        with pytest.raises(ValueError, match="'dose' holds numbers, but 'pending'"):
            action()


def test_categories_coded_as_integers():
    coded = X.assign(ward=X.ward.map({"south": 1, "north": 2, "east": 3, "west": 4}))
    assert "ward is 1, 3 or 4" in lines(fit(coded, y, categorical=["ward"]))
    assert "ward is 1, 3 or 4" in lines(fit(coded.astype({"ward": "category"}), y))


def test_an_ordered_categorical_keeps_its_order():
    order = ["young", "middle", "old", "very old"]
    band = pd.cut(X.age, [0, 40, 70, 80, 99], right=False, labels=order)
    assert list(lines(fit(pd.DataFrame({"band": band}), y, model_size=1))) == ['band is old or "very old"']


def test_ids_constants_dates_and_empty_columns_are_never_on_the_card():
    order = y.argsort()
    extra = {"row": range(3000), "patient_id": np.arange(3000) // 2, "code": [f"P{i}" for i in range(3000)]}
    extra |= {"site": "A", "notes": None, "seen": pd.date_range("2020", periods=3000)}
    for model in PSORisk(8), PSORisk.paper(n_iterations=3):
        model.fit(X.iloc[order].assign(**extra), y.iloc[order])
        assert set(model.ignored_) == set(extra) and set(model.card_.features) <= set(X)


def test_cut_offs_are_short():
    features, target = load_breast_cancer(return_X_y=True, as_frame=True)
    for column in fit(features / 3, target, model_size=10).columns:
        assert all(float(f"{cut:.3g}") == cut for cut in column.cuts)


def test_only_the_users_cut_offs_appear():
    card = fit(X[["age"]], y | (X.age >= 88), cutoffs={"age": [5, 64.5, 87.25, 200]})
    assert set(lines(card)) == {"age ≥ 64.5", "age ≥ 87.25"}


def holds(line, value):
    "Read a printed line on a numeric column as a person would."
    if np.isnan(value):
        return line.endswith("is missing")
    match = re.search(r" (≥|<) ([-\d.]+)", line)
    return bool(match) and (value >= float(match[2])) == (match[1] == "≥")


def test_adding_up_the_printed_card_gives_the_score():
    blanked = X[["age", "dose"]].mask(np.random.default_rng(0).random((3000, 2)) < 0.2)
    card = fit(blanked, y | blanked.dose.isna(), model_size=6)
    table = card.table()
    by_hand = [
        sum(line.points * holds(line.condition, row[line.feature]) for line in table.itertuples())
        for row in blanked.to_dict("records")
    ]
    np.testing.assert_equal(card.points(blanked), by_hand)
    assert (
        card.risk_table().set_index("score").n.loc[lambda n: n > 0].to_dict()
        == pd.Series(by_hand).value_counts().to_dict()
    )


@pytest.mark.parametrize(("no", "yes"), [("good", "bad"), ("no", "yes"), (1, 2), (-1, 1), (False, True)])
def test_the_card_names_its_event(no, yes):
    labels = y.map({0: no, 1: yes})
    model = PSORisk(4, random_state=0).fit(X, labels)
    assert model.card_.event == yes and lines(model.card_) == lines(fit(X, y))
    np.testing.assert_equal(model.predict_proba(X)[:, list(model.classes_).index(yes)], model.card_.risk(X))
    other = fit(X, labels, positive=no)
    assert other.event == no and other.risks.slope > 0
    np.testing.assert_allclose(other.risk(X), 1 - model.card_.risk(X), atol=1e-4)


@pytest.mark.parametrize("n", [12, 40, 2000])
def test_separable_data_gives_no_certainty(n):
    rng = np.random.default_rng(n)
    train, test = (
        pd.DataFrame(rng.permuted(np.linspace([-1, -1], [1, 1], size), axis=0)) for size in (n, 500)
    )
    risk = fit(train, train[0] > 0).risk(test)
    assert risk.min() > 0 and risk.max() < 1 and log_loss(test[0] > 0, risk) < 0.5


def test_noise_is_called_noise():
    flagged = empty = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            card = fit(pd.DataFrame(rng.normal(size=(400, 15))), rng.random(400) < 0.3)
        assert (
            bool(card.history.notes)
            == any(w.category is NoSignalWarning for w in caught)
            == ("chance" in str(card))
        )
        assert not card.history.notes or np.ptp(card.risk_table().query("n > 0").risk) < 0.2
        flagged, empty = flagged + bool(card.history.notes), empty + (len(card) == 0)
    assert flagged >= 37 and empty >= 20


@pytest.mark.parametrize(
    ("target", "message"),
    [(y * 0, "one class"), (X.ward, "4 classes"), (y.mask(y.index < 3), r"blank \(NaN\) in 3 rows")],
)
def test_a_bad_target_is_named(target, message):
    with pytest.raises(ValueError, match=message):
        fit(X, target)


@pytest.mark.parametrize("make", [PSORisk, PSORisk.paper])
def test_frequency_weights_equal_repeated_rows(make):
    features, target = load_dataset("german")
    copies = np.random.default_rng(0).integers(0, 60, len(target))
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(len(target)), copies))
    model = make(random_state=0, n_iterations=4)
    assert (
        model.fit(features, target, copies).card_ == model.fit(features.iloc[rows], target.iloc[rows]).card_
    )


def test_a_frame_needs_only_the_cards_columns():
    model = PSORisk(2, random_state=0).fit(X, y)
    expected, used = model.predict_proba(X), model.card_.features
    np.testing.assert_equal(model.predict_proba(X[used[::-1]].assign(extra=1)), expected)
    np.testing.assert_equal(model.predict_proba(X.iloc[[7]]), expected[[7]])
    np.testing.assert_equal(model.predict_proba(X.to_numpy()), expected)
    with pytest.raises(ValueError, match=repr(used[0])):
        model.predict(X.drop(columns=used[0]))


def test_a_copy_of_a_column_is_not_a_second_line():
    card = fit(X.assign(again=X.smoker, opposite=~X.smoker), y, model_size=8)
    assert len({"smoker", "again", "opposite"} & set(card.features)) == 1


def test_a_long_text_id_is_left_out_but_long_numeric_text_is_not():
    dose = np.random.default_rng(0).random(25_000)
    table = pd.DataFrame({"ref": [f"C-{i}" for i in range(25_000)], "dose": dose.astype(str)})
    model = PSORisk(1).fit(table, dose >= 0.5)
    assert model.ignored_ == {"ref": "an id"} and list(lines(model.card_)) == ["dose ≥ 0.5"]


def test_the_target_is_never_its_own_predictor():
    model = PSORisk(4, random_state=0).fit(X.assign(died=y), y)
    assert model.ignored_ == IFCO().fit(X.assign(died=y), y).ignored_ == {"died": "the target"}
    assert model.card_ == fit(X, y)
    weights = np.arange(len(y)) % 5  # some rows drop out
    for estimator in PSORisk(4), IFCO():
        assert estimator.fit(X.assign(died=y), y, weights).ignored_ == {"died": "the target"}


def test_yes_and_no_take_a_direction_and_categorical_truths_are_a_flag():
    words = X.assign(smoker=X.smoker.map({True: "Yes", False: "No"}))
    assert "smoker is Yes" in lines(fit(words, y, directions={"smoker": 1}))
    assert "smoker" not in fit(words, y, directions={"smoker": -1}).features
    assert fit(X.astype({"smoker": "category"}), y) == fit(X, y)


def test_records_score_as_rows():
    np.testing.assert_equal(fit(X, y).points(X.head().to_dict("records")), fit(X, y).points(X.head()))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("make", [PSORisk, PSORisk.paper])
def test_a_tiny_table_claims_little(make):
    few = y.groupby(y).head(5).index
    risk = make(random_state=0).fit(X.loc[few], y[few]).card_.risk(X)
    assert risk.min() > 0.05 and risk.max() < 0.95 and log_loss(y, risk) < 0.75


def test_a_perfect_condition_stands_alone():
    flags = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (200, 300)))
    assert lines(fit(flags, flags[0].to_numpy())) == {"0: yes (1)": 1}
    assert lines(fit(X, (X.age >= 50).to_numpy())) == {"age ≥ 50": 1}
