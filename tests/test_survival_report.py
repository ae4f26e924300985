"""A survival card's report, against scikit-survival, lifelines and brute force."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from lifelines import AalenJohansenFitter, CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import proportional_hazard_test
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv import metrics
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import psorisk_ifco as pi
from psorisk_ifco import PSORiskSurvival, ScoreCard, validate
from psorisk_ifco.assess.cox import RiskSets, cox, estimates
from psorisk_ifco.assess.sample import read_sample
from psorisk_ifco.assess.times import Times
from psorisk_ifco.cli.main import main
from psorisk_ifco.core.concordance import concordance

HORIZONS = [2.0, 6.0]


def cohort(n, seed, competing=0.0, step=None):
    "Two of three columns raise the hazard. Times are rounded down to a `step`."
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"age": rng.normal(size=n), "frail": rng.integers(2, size=n), "noise": rng.normal(size=n)}
    )
    ends = rng.exponential(size=(3, n))
    ends[0] *= 12
    ends[1] /= 0.08 * np.exp(0.8 * X["age"] + 0.7 * X["frail"])
    ends[2] /= competing or 1e-12
    time = ends.min(axis=0)
    return X, pd.DataFrame({"time": time // step * step if step else time, "event": ends.argmin(axis=0)})


def structured(y):
    return Surv.from_arrays(y["event"] == 1, y["time"])


@pytest.fixture(scope="module")
def card():
    return PSORiskSurvival(horizons=HORIZONS, random_state=0).fit(*cohort(500, 0)).card_


@pytest.fixture(scope="module")
def tested(card):
    X, y = cohort(400, 1)
    return X, y, validate(card, X, y)


def test_statistics_are_scikit_survivals(card, tested):
    X, y, report = tested
    found, ends, points = report.metrics["estimate"], structured(y), card.points(X)
    harrell = metrics.concordance_index_censored(ends["event"], ends["time"], points)[0]
    assert found["Harrell's C"] == pytest.approx(harrell)
    assert found["Uno's C"] == pytest.approx(metrics.concordance_index_ipcw(ends, ends, points, tau=6)[0])
    aucs = metrics.cumulative_dynamic_auc(ends, ends, points, HORIZONS)[0]
    assert found.filter(like="AUC").tolist() == pytest.approx(aucs)
    briers = metrics.brier_score(ends, ends, 1 - card.chances(X), HORIZONS)[1]
    assert found.filter(like="Brier").tolist() == pytest.approx(briers)


def test_curves_and_net_benefit_are_kaplan_and_meiers(card):
    X, y = cohort(400, 1, step=0.5)
    card = card.grouped({"low": 0, "high": 0.5})
    report = validate(card, X, y)
    for name, curve in report.incidence.groupby("group", observed=True):
        own, curve = y[card.group(X) == name], curve.dropna()
        survival = KaplanMeierFitter().fit(own["time"], own["event"]).predict(curve["time"])
        assert curve["observed"].tolist() == pytest.approx(1 - survival)
        assert curve["at_risk"].tolist() == [(own["time"] >= time).sum() for time in curve["time"]]
    flagged = y[card.risk(X, horizon=2) >= 0.2]
    risk = 1 - KaplanMeierFitter().fit(flagged["time"], flagged["event"]).predict(2)
    benefit = report.decision_curve.set_index(["horizon", "threshold"]).loc[(2, 0.2), "model"]
    assert benefit == pytest.approx(len(flagged) / len(y) * (risk - (1 - risk) / 4))


def test_hazard_ratios_and_their_check_are_lifelines():
    X, y = cohort(400, 2, step=0.5)
    card = ScoreCard.from_lines({"age >= 0": 2, "frail >= 1": 1}, X=X, y=y, horizons=HORIZONS)
    report = validate(card, *(table[50:] for table in (X, y)))
    frame = y.assign(old=X["age"] >= 0, frail=X["frail"])[50:]
    fitted = CoxPHFitter().fit(frame, "time", "event")
    expected = fitted.summary.filter(like="exp(coef)").to_numpy()
    found = report.hazard_ratios[["hazard_ratio", "lower", "upper"]].dropna().to_numpy()
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    approximate = proportional_hazard_test(fitted, frame, time_transform="rank").summary["test_statistic"]
    assert report.proportional_hazards["chi2"][1:].tolist() == pytest.approx(
        approximate[["old", "frail"]], abs=0.3
    )


def test_an_effect_that_fades_is_found(card):
    X, y = cohort(1500, 3)
    late = y["time"] > 2
    y.loc[late] = y[late].sample(frac=1, random_state=0).to_numpy()
    total = validate(card, X, y).proportional_hazards.iloc[0]
    assert total["p_value"] < 0.001 and total["late"] < total["early"]


def uncensored_before(y, time):
    steps = y.loc[(y["event"] == 0) & (y["time"] < time), "time"].value_counts()
    return np.prod([1 - lost / (lost + (y["time"] > at).sum()) for at, lost in steps.items()])


@pytest.mark.parametrize("until", [None, 6])
def test_concordance_with_competing_events_and_ties_by_brute_force(until):
    X, y = cohort(120, 4, competing=0.06, step=1)
    rng = np.random.default_rng(0)
    scores, n, folds = X["age"].round().to_numpy(), rng.integers(1, 3, 120), rng.integers(2, size=120)
    time, status = y.to_numpy().T
    kept = [1 if until is None else uncensored_before(y.loc[y.index.repeat(n)], at) for at in time]
    wins = pairs = 0
    for i in np.flatnonzero((status == 1) & (time <= (until or np.inf))):
        for j in np.flatnonzero(folds == folds[i]):
            outlasts = time[j] > time[i] or (time[j] == time[i] and status[j] != 1)
            if outlasts or status[j] == 2:
                weight = n[i] * n[j] / kept[i] / kept[i if outlasts else j]
                wins, pairs = wins + weight * (np.sign(scores[i] - scores[j]) + 1) / 2, pairs + weight
    found = concordance(scores, time, status, n * 1.0, n * 1.0, folds, until)
    assert found.area == pytest.approx(wins / pairs)


def test_a_competing_event_is_not_censoring(card):
    X, y = cohort(400, 5, competing=0.1)
    with pytest.raises(ValueError, match="competing="):
        validate(card, X, y)
    report = validate(card.grouped({"all": 0}), X, y, competing=[2])
    fitted = AalenJohansenFitter().fit(y["time"], y["event"], event_of_interest=1)
    observed = report.risk_groups.iloc[-1]
    assert observed["observed"] == pytest.approx(fitted.predict(6))
    width = 2 * 1.96 * fitted.variance_.loc[:6.0].iloc[-1] ** 0.5
    assert observed["observed_upper"] - observed["observed_lower"] == pytest.approx(width, rel=0.02)
    had = (y["event"] == 1) & (y["time"] <= 6)
    known = (y["event"] > 0) | (y["time"] >= 6)
    worth = known / np.array([uncensored_before(y, min(time, 6)) for time in y["time"]])
    brier = np.mean(worth * (card.risk(X) - had) ** 2)
    assert report.metrics.loc["Brier score by time 6", "estimate"] == pytest.approx(brier)
    assert "Aalen" in report.methods and "Subdistribution" in report.to_html()


def test_fine_and_grays_model_is_a_cox_model_of_weighted_spells():
    X, y = cohort(70, 6, competing=0.1)
    spells, times = [], np.sort(y.loc[y["event"] == 1, "time"])
    kept = {at: uncensored_before(y, at) for at in y["time"]}
    for age, (time, status) in zip(X["age"], y.to_numpy(), strict=True):
        spells.append((age, 0, time, status == 1, 1.0))
        later = times[times > time] if status == 2 else []
        spells += [(age, at - 1e-9, at, False, kept[at] / kept[time]) for at in later]
    age, start, stop, event, weight = np.array(spells, float).T
    sample = read_sample(X, y, endpoint=Times(competing=(2,)))
    [slope], _ = estimates(cox(RiskSets(sample), X[["age"]].to_numpy()), sample)
    at_risk = ((start < times[:, None]) & (times[:, None] <= stop)) * weight * np.exp(slope * age)
    assert age @ event == pytest.approx((at_risk @ age / at_risk.sum(axis=1)).sum(), abs=1e-4)


def test_counts_are_copies(card):
    X, y = cohort(200, 7, step=1)
    X, counts = X[["frail"]].assign(age=X["age"].round()), np.arange(200) % 3
    rows = X.index.repeat(counts)
    weighted = validate(card, X, y, counts)
    copied = validate(card, X.loc[rows].reset_index(drop=True), y.loc[rows].reset_index(drop=True))
    for table, column in (
        ("metrics", "estimate"),
        ("hazard_ratios", "hazard_ratio"),
        ("incidence", "observed"),
    ):
        np.testing.assert_allclose(weighted.tables[table][column], copied.tables[table][column], rtol=1e-6)


def test_a_saved_card_knows_its_table_and_keeps_its_horizons(card, tmp_path):
    X, y = cohort(500, 0)
    card.at(4).save(tmp_path / "card.json")
    report = validate(ScoreCard.load(tmp_path / "card.json"), X, y, resamples=5, subgroups="frail")
    assert report.kind == "internal" and report.calibration["horizon"].unique().tolist() == [2, 4, 6]
    assert report.cutoffs["horizon"].eq(4).all() and report.subgroups["n"].sum() == 500
    assert repr(pickle.loads(pickle.dumps(report))) == repr(report)
    with pytest.warns(UserWarning, match="optimistic"):
        assert validate(card.recalibrate(X, y), X, y).kind == "apparent"


def test_a_horizon_beyond_the_follow_up_is_left_out(card):
    X, y = cohort(300, 8)
    y = pd.DataFrame({"time": y["time"].clip(upper=2), "event": y["event"] * (y["time"] < 2)})
    report = validate(card, X, y)
    assert report.risk_groups["horizon"].eq(2).all() and report.metrics["estimate"].notna().all()
    assert any("too short to test the risks by 6" in note for note in report.notes)
    with pytest.raises(ValueError, match="beyond the follow-up"):
        validate(card, X, y.assign(time=y["time"] / 2))


def test_noise_says_so():
    X, y = cohort(200, 9)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pi.NoSignalWarning)
        report = validate(PSORiskSurvival(), X[["noise"]], y, resamples=5)
    assert "do not show that the model beats chance" in report.to_html()


@pytest.mark.parametrize("competing", [0, 0.1])
def test_rivals(competing):
    X, y = cohort(400, 10, competing)
    model = PSORiskSurvival(model_size=2, horizons=HORIZONS, competing=[2], random_state=0)
    typed = ScoreCard.from_lines({"frail >= 1": 1}, {0: [0.2], 1: [0.4]}, horizons=[5])
    rivals = {"backwards": -X["age"], "same": model, "typed": typed}
    rivals["cox"] = make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis())
    found = validate(model, X, y, against=rivals, resamples=5).comparison
    assert found.loc["same", "difference"] == 0 and found.loc["backwards", "reversed"]
    assert found.loc["typed", "verdict"] == "better" and found.loc["typed", "basis"] == "score"
    assert found.loc["cox", "difference"] < 0 and abs(found.loc["cox", "calibration_intercept"]) < 0.1
    with pytest.raises(TypeError, match="this kind of outcome"):
        validate(model, X, y, against=LogisticRegression(), resamples=5)


def test_a_fixed_rival_and_compare_agree(card, tested):
    X, y, _ = tested
    other = card.edit(*cohort(500, 0), points={"noise >= 0": 3})
    fitted = CoxPHSurvivalAnalysis().fit(*(lambda X, y: (X, structured(y)))(*cohort(500, 0)))
    found = validate(card, X, y, against={"other": other, "cox": fitted}).comparison
    assert found.loc["cox", "auc"] == pytest.approx(fitted.score(X, structured(y)))
    change = other.compare(card, X, y).loc["Harrell's C", ["change", "lower", "upper"]]
    assert found.loc["other", ["difference", "lower", "upper"]].tolist() == pytest.approx(change.tolist())


def test_scikit_learn_and_the_other_tools(card):
    X, y = cohort(300, 11)
    model = PSORiskSurvival(model_size=2, horizons=HORIZONS, random_state=0)
    assert cross_val_score(model, X, structured(y), cv=2).min() > 0.6
    search = GridSearchCV(model, {"model_size": [1, 3]}, cv=2).fit(X, y)
    assert validate(search, *cohort(200, 12), kind="external").metrics.loc["Harrell's C", "lower"] > 0.5
    assert pi.cross_validate(model, X, y, resamples=5).loc["Uno's C", "lower"] > 0.5
    path = pi.size_path(model, X, y, sizes=[1, 3], resamples=5)
    assert path.table.loc[3, "training_auc"] == pytest.approx(
        model.set_params(model_size=3).fit(X, y).score(X, y)
    )
    assert len(pi.alternatives(model, X, y, n=2, tolerance=0.2, resamples=5).cards) == 2
    curve = pi.partial_dependence(card, X, y, columns={"age": [2.0]}, event=2, resamples=2)
    assert curve["risk"].item() == pytest.approx(card.risk(X.assign(age=2.0), horizon=2).mean())
    assert pi.drift(X, X.assign(age=X["age"] + 2), card)["shift"].iloc[0] == "major"


def test_the_command_needs_only_the_files(tmp_path, capsys):
    X, y = cohort(300, 13, competing=0.05)
    table, saved = str(tmp_path / "cohort.csv"), str(tmp_path / "card.json")
    X.assign(years=y["time"], status=y["event"].map(dict(enumerate(["alive", "relapse", "died"])))).to_csv(
        table, index=False
    )
    outcome = ["--target", "status", "--time", "years", "--positive", "relapse", "--competing", "died"]
    main(["fit", table, *outcome, "-o", saved])
    main(["report", saved, table, "--resamples", "5", "--against", "age"])
    said = " ".join(capsys.readouterr().out.split())
    assert "Internal validation" in said and "(status = relapse)" in said and "Wolbers" in said
