"""Validation of ordinal cards, against scikit-learn, statsmodels and brute force."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from statsmodels.miscmodels.ordinal_model import OrderedModel

from psorisk_ifco import (
    PSORisk,
    PSORiskOrdinal,
    ScoreCard,
    alternatives,
    cross_validate,
    drift,
    partial_dependence,
    size_path,
    validate,
)
from psorisk_ifco.core.chance import NoSignalWarning

GRADES = ["none", "mild", "bad", "awful"]  # against the alphabet


def table(n, seed, strength=1.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    codes = np.digitize(strength * (X.a + 0.7 * X.b) + rng.logistic(size=n), [-1, 0.5, 2])
    return X, pd.Series(pd.Categorical.from_codes(codes, GRADES, ordered=True), name="pain")


(X, y), (NEW, NEW_Y) = table(600, 0), table(500, 1)
CODES = NEW_Y.cat.codes.to_numpy()


@pytest.fixture(scope="module")
def card():
    return PSORiskOrdinal(random_state=0).fit(X, y).card_


def brute_c(scores, codes, weights=None):
    scores, weights = np.asarray(scores), np.ones(len(codes)) if weights is None else weights
    pairs = np.outer(weights, weights) * (codes[:, None] > codes)
    return (pairs * (np.sign(scores[:, None] - scores) + 1) / 2).sum() / pairs.sum()


@pytest.mark.parametrize("weights", [None, np.random.default_rng(0).uniform(0.2, 3, 500)])
def test_external_figures_are_the_references(card, weights):
    report, points = validate(card, NEW, NEW_Y.astype(str), weights, kind="external"), card.points(NEW)
    aucs = [roc_auc_score(at <= CODES, points, sample_weight=weights) for at in (1, 2, 3)]
    risks = [card.at(grade).risk(NEW) for grade in GRADES[1:]]
    briers = [brier_score_loss(at < CODES, risk, sample_weight=weights) for at, risk in enumerate(risks)]
    expected = [np.mean(aucs), brute_c(points, CODES, weights), np.mean(briers)]
    np.testing.assert_allclose(report.metrics["estimate"], expected)
    np.testing.assert_allclose(report.splits[["auc", "brier_score"]].T, [aucs, briers])
    for at, risk in enumerate(risks):
        how = {"family": sm.families.Binomial(), "var_weights": weights}
        slope = sm.GLM(at < CODES, sm.add_constant(logit(risk)), **how).fit().params[1]
        [shift] = sm.GLM(at < CODES, np.ones(500), offset=logit(risk), **how).fit().params
        found = report.splits.loc[at, ["calibration_slope", "calibration_intercept"]].astype(float)
        np.testing.assert_allclose(found, [slope, shift], atol=1e-4)
    assert list(report.calibration["split"].unique()) == GRADES[1:]


def test_the_intervals_are_as_wide_as_a_bootstraps(card):
    metrics, points = validate(card, NEW, NEW_Y, kind="external").metrics, card.points(NEW)
    found = []
    for counts in np.random.default_rng(0).multinomial(500, np.full(500, 1 / 500), 100):
        aucs = [brute_c(points, at <= CODES, counts) for at in (1, 2, 3)]
        found.append([np.mean(aucs), brute_c(points, CODES, counts)])
    np.testing.assert_allclose((metrics["upper"] - metrics["lower"])[:2], 3.92 * np.std(found, 0), rtol=0.2)


def test_each_way_to_give_the_model_repeats_one_search(card):
    expected = validate(PSORiskOrdinal(random_state=0), X, y, resamples=5)
    for model in ScoreCard.from_json(card.to_json()), make_pipeline(PSORiskOrdinal(random_state=0)):
        report = validate(model, X, y, resamples=5)
        assert report.kind == "internal"
        pd.testing.assert_frame_equal(report.metrics, expected.metrics)
    pd.testing.assert_frame_equal(cross_validate(card, X, y, resamples=5), expected.metrics)
    assert 0.65 < expected.metrics["estimate"].iloc[1] < expected.training["estimate"].iloc[1]


def test_the_heading_says_whose_rows_these_are(card):
    assert validate(card, NEW, NEW_Y).kind == validate(card, X[:300], y[:300]).kind == "as_is"
    for refitted in card.recalibrate(NEW, NEW_Y), card.edit(NEW, NEW_Y, points={"c >= 0": 1}):
        with pytest.warns(UserWarning, match="optimistic"):
            assert validate(refitted, NEW, NEW_Y).kind == "apparent"


def test_a_typed_card_whose_points_fall_is_ranked_by_its_risks():
    risks = {-1: [0.1, 0.2, 0.4, 0.3], 0: [0.4, 0.3, 0.2, 0.1]}
    report = validate(ScoreCard.from_lines({"a >= 0": -1}, risks, grades=GRADES), NEW, NEW_Y)
    assert report.metrics.loc["Generalised C", "estimate"] == pytest.approx(brute_c(1 * (NEW.a >= 0), CODES))


def test_a_fold_may_lack_a_rare_grade():
    rare = y.cat.codes.mask(y.index == 0, 4).mask(y.index == 1, -1)
    report = validate(PSORiskOrdinal(random_state=0), X, rare, against=LogisticRegression(), resamples=5)
    assert report.splits["n"].tolist() == [(rare >= grade).sum() for grade in range(5)]
    assert report.metrics.loc["Mean AUC", "estimate"] == pytest.approx(report.splits["auc"][1:4].mean())
    assert report.metrics.notna().all(axis=None) and "the mean AUC leaves out" in report.notes[0]
    assert list(report.cohort["outcome"].unique()[1:]) == ["-1 or 0", "1", "2", "3 or 4"]


def test_noise_gives_a_report_that_says_so():
    with pytest.warns(NoSignalWarning):
        report = validate(PSORiskOrdinal(random_state=0), *table(300, 2, strength=0), resamples=10)
    assert any("do not show that the model beats chance" in note for note in report.notes)


def test_a_split_that_the_score_cannot_tell_is_named():
    many, grades = table(3000, 3)
    upper = np.random.default_rng(0).random(3000) < 0.3
    grades = np.where(upper, 2, grades != "none")
    report = validate(PSORiskOrdinal(random_state=0), many, grades, resamples=5)
    assert any("the risk of 2 varies less with the score" in note for note in report.notes)


def test_rivals_are_compared_by_the_generalised_c(card):
    logistic, binary = LogisticRegression().fit(X, y.astype(str)), PSORisk().fit(X, y >= "bad").card_
    short = PSORiskOrdinal(1).fit(X, y).card_
    against = {"a": "a", "down": -NEW.b, "logistic": logistic, "binary": binary, "short": short}
    found = validate(card, NEW, NEW_Y, kind="external", against=against).comparison
    expected_grade = logistic.predict_proba(NEW) @ [GRADES.index(each) for each in logistic.classes_]
    scores = NEW.a, NEW.b, expected_grade, binary.points(NEW), short.points(NEW)
    np.testing.assert_allclose(found["auc"], [brute_c(each, CODES) for each in scores])
    np.testing.assert_allclose(found["difference"], brute_c(card.points(NEW), CODES) - found["auc"])
    assert found["basis"].tolist() == ["score", "score", "risks", "score", "risks"]
    change = card.compare(short, NEW, NEW_Y)
    np.testing.assert_allclose(
        -change.loc["generalised C", ["upper", "lower"]], found.iloc[-1, 2:4].astype(float)
    )
    assert change.loc["log loss", "this card"] == pytest.approx(log_loss(CODES, card.chances(NEW)))


def test_groups_subgroups_and_a_papers_tables(card):
    card = card.grouped({"low": 0, "high": 0.4})
    report = validate(card, NEW, NEW_Y, kind="external", subgroups={"side": NEW.c > 0})
    seen = pd.crosstab(card.group(NEW), NEW_Y, normalize="index")
    np.testing.assert_allclose(report.grade_mix["observed"], seen.to_numpy().ravel())
    np.testing.assert_allclose(
        report.risk_groups["observed"], seen[GRADES[card.risks.main + 1 :]].sum(axis=1)
    )
    sides = [brute_c(card.points(NEW)[rows], CODES[rows]) for rows in (NEW.c <= 0, NEW.c > 0)]
    np.testing.assert_allclose(report.subgroups["auc"], sides)
    odds, answers = report.odds_ratios.query("note == ''"), card.answers(NEW)
    marks = np.column_stack([answers[row.column] == row.answer for row in odds.itertuples()])
    fit = OrderedModel(CODES, 1.0 * marks, distr="logit").fit(method="newton", disp=False)
    np.testing.assert_allclose(np.log(odds[["lower", "upper"]]), fit.conf_int()[: len(odds)], atol=1e-3)
    assert list(report.cohort["outcome"].unique()[1:]) == GRADES and "generalised C" in report.methods
    assert "Each split" in pickle.loads(pickle.dumps(report)).to_html()


def test_choosing_dependence_and_drift(card):
    path = size_path(card, X, y, sizes=[1, 4], resamples=5)
    assert path.table.loc[4, "training_auc"] == pytest.approx(
        brute_c(path.cards[4].points(X), y.cat.codes.values)
    )
    assert alternatives(card, X, y, n=2, tolerance=0.2, resamples=5).cards[1].grades == GRADES
    curve = partial_dependence(card, X, y, columns={"a": [-1, 1]}, event="awful", resamples=10)
    np.testing.assert_allclose(curve["risk"], [card.at("awful").risk(X.assign(a=a)).mean() for a in (-1, 1)])
    np.testing.assert_allclose(curve["mean"], curve["risk"], atol=0.06)
    shifts = drift(X, NEW.assign(a=NEW.a + 1), card).set_index("column")["shift"]
    assert (shifts["a"], shifts["b"]) == ("major", "stable")


@pytest.mark.parametrize(
    ("target", "message"),
    [(NEW_Y.astype(str).replace("bad", "dire"), "the grade 'dire'"), (["mild"] * 500, "one grade, 'mild'")],
)
def test_other_grades_are_refused(card, target, message):
    with pytest.raises(ValueError, match=message):
        validate(card, NEW, target)
