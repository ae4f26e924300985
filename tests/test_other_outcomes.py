"""Survival and ordinal cards: right risks, clear errors, and all that a binary card has."""

import sqlite3
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from lifelines import AalenJohansenFitter, KaplanMeierFitter
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks
from sksurv.util import Surv

from psorisk_ifco import NoSignalWarning, PSORisk, PSORiskOrdinal, PSORiskSurvival, ScoreCard, validate

N, GRADES = 3000, ["none", "mild", "moderate", "severe"]
rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": rng.integers(30, 90, N),
        "frail": rng.integers(0, 2, N),
        "site": rng.choice(["lung", "colon", "skin"], N),
        "noise": rng.normal(size=N),
    }
)
danger = (X.age - 60) / 25 + 0.8 * X.frail + 0.7 * (X.site == "lung")
ends = rng.uniform(0, 3000, N), rng.exponential(2000 * np.exp(-danger)), rng.exponential(3000, N)
TIMED = pd.DataFrame({"time": np.minimum(*ends[:2]).round(), "event": np.argmin(ends[:2], axis=0)})
COMPETING = pd.DataFrame({"time": np.min(ends, axis=0), "event": np.argmin(ends, axis=0)})
GRADED = pd.cut(1.5 * danger + rng.logistic(size=N), [-99, 0, 1, 2.5, 99], labels=GRADES).rename("pain")
KINDS = [
    pytest.param(PSORiskSurvival(horizons=[365, 1825], random_state=0), TIMED, id="survival"),
    pytest.param(PSORiskSurvival(competing=[2], random_state=0), COMPETING, id="competing"),
    pytest.param(PSORiskOrdinal(random_state=0), GRADED, id="ordinal"),
]


def survival_card(y=TIMED, table=X, **settings):
    return PSORiskSurvival(random_state=0, **settings).fit(table, y).card_


def thirds(risks):
    return [pd.qcut(pd.Series(risks).rank(method="first"), 3, labels=False) == third for third in range(3)]


@pytest.mark.parametrize("step", [1, 365])
@pytest.mark.parametrize("horizon", [365, 730, 1825])
def test_risks_are_kaplan_meiers_in_each_third_even_with_yearly_visits(step, horizon):
    y = TIMED.assign(time=np.ceil(TIMED.time / step) * step)
    risks = survival_card(y, horizons=[365, 1825]).risk(X, horizon=horizon)
    for rows in thirds(risks):
        seen = 1 - KaplanMeierFitter().fit(y.time[rows], y.event[rows]).predict(horizon)
        assert risks[rows].mean() == pytest.approx(seen, abs=0.03)


def test_competing_risks_are_cumulative_incidences():
    risks = survival_card(COMPETING, horizons=1825, competing=[2]).risk(X)
    for rows in thirds(risks):
        fitter = AalenJohansenFitter(calculate_variance=False).fit(
            COMPETING.time[rows], COMPETING.event[rows], 1
        )
        assert risks[rows].mean() == pytest.approx(fitter.predict(1825), abs=0.03)
    assert risks.mean() < survival_card(horizons=1825).risk(X).mean() - 0.08


def test_grades_are_calibrated_in_their_own_order():
    model = PSORiskOrdinal(random_state=0).fit(X, GRADED)
    chances, points = model.predict_proba(X), model.card_.points(X)
    assert model.classes_.tolist() == GRADES and np.allclose(chances.sum(axis=1), 1)
    for rows in thirds(points):
        np.testing.assert_allclose(chances[rows].mean(axis=0), pd.get_dummies(GRADED[rows]).mean(), atol=0.04)
    np.testing.assert_allclose(model.card_.at("moderate").risk(X), chances[:, 2:].sum(axis=1))
    numbered = clone(model).fit(X, (10 * GRADED.cat.codes - 5).astype(str))  # "15" sorts before "5"
    assert (numbered.predict_proba(X) == chances).all()


@pytest.mark.parametrize(
    "y",
    [
        Surv.from_arrays(TIMED.event == 1, TIMED.time, "died", "days"),
        TIMED.assign(time=pd.to_timedelta(TIMED.time, "D")),
        TIMED.assign(event=np.where(TIMED.event, "Dead", "Alive")),
        TIMED.astype(str)[["event", "time"]],
        TIMED.convert_dtypes(),
    ],
)
def test_any_spelling_of_the_follow_up(y):
    card = survival_card(y, horizons=[pd.Timedelta(days=365)])
    assert (card.risk(X) == survival_card(horizons=365).risk(X)).all()
    assert ScoreCard.from_json(card.to_json()) == card


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (TIMED.assign(event=TIMED.event + 1), {}, "1 and 2 do not say which is the event"),
        (TIMED.assign(event=2), {}, "do not say which is the event"),
        (TIMED.assign(event=0), {}, "No case had the event"),
        (TIMED, {"positive": 3}, "No case had the event 3"),
        (COMPETING, {}, "competing="),
        (COMPETING, {"positive": 1}, "competing="),
        (COMPETING, {"positive": 1, "competing": [1]}, "both the event and a competing"),
        (TIMED.assign(time=TIMED.time.mask(X.index < 2)), {}, "blank in 2 rows"),
        (TIMED.assign(event=TIMED.event.mask(X.index < 2)), {}, "blank"),
        (TIMED.assign(time=TIMED.time.mask(X.index < 1, -1)), {}, "negative in 1 row"),
        (TIMED.assign(time=pd.Timestamp("2020")), {}, "dates"),
        (TIMED.assign(time=0), {}, "Every time is 0"),
        (TIMED, {"horizons": [365, 3650]}, "3650 is beyond the follow-up"),
        (TIMED, {"horizons": [0]}, "above 0"),
        (TIMED.event, {}, "columns 'time' and 'event'"),
        (TIMED[:100], {}, "3,000 rows but the target has 100"),
    ],
)
def test_bad_follow_up_is_named(y, settings, message):
    with pytest.raises(ValueError, match=message):
        survival_card(y, **settings)


@pytest.mark.parametrize(
    ("y", "message"),
    [(GRADED.astype(str), "no order"), (GRADED.cat.as_unordered(), "no order"), (danger, "continuous")],
)
def test_grades_without_an_order_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        PSORiskOrdinal().fit(X, y)


def test_a_horizon_between_others_and_one_beyond():
    card = survival_card(horizons=[365, 1825])
    assert (card.risk(X, 365) < card.risk(X, 1000)).all() and (card.risk(X, 1000) < card.risk(X)).all()
    with pytest.raises(ValueError, match="beyond the follow-up"):
        card.risk(X, horizon=4000)
    with pytest.raises(ValueError, match="yes/no outcome"):
        PSORisk().fit(X, TIMED.event).card_.risk(X, horizon=365)


def test_a_later_table_with_other_codes_is_not_misread():
    card, shifted = survival_card(), TIMED.assign(event=TIMED.event + 1)
    for call in card.recalibrate, partial(validate, card), PSORiskSurvival().fit(X, TIMED).score:
        with pytest.raises(ValueError, match="code 2, which is not the card's censoring"):
            call(X, shifted)
    assert card.recalibrate(X, shifted, positive=2) == card.recalibrate(X, TIMED.astype({"event": bool}))


def test_with_no_censoring_and_with_events_at_time_zero():
    y = pd.DataFrame({"time": ends[1] // 500, "event": 1})
    risks = survival_card(y, horizons=[0.5, 2]).chances(X).mean()
    np.testing.assert_allclose(risks, [(y.time == 0).mean(), (y.time <= 2).mean()], atol=0.02)


def test_days_to_death_is_the_time_though_survivors_have_none():
    to_death = TIMED.time.where(TIMED.event == 1)
    table = X.assign(plain=to_death, nullable=to_death.astype("Int64"), gappy=X.noise.where(X.index % 5 == 0))
    assert PSORiskSurvival().fit(table, TIMED).ignored_ == {"plain": "the time", "nullable": "the time"}


def test_default_horizons_are_no_finer_than_the_times():
    assert survival_card(TIMED.assign(time=TIMED.time // 1000)).horizons == [1]


def test_the_target_is_never_a_predictor():
    status = np.array(["lost", "relapse", "died"])[COMPETING.event]
    table = X.join(COMPETING).assign(years=(COMPETING.time / 365.25).round(2), state=status, pain=GRADED)
    model = PSORiskSurvival(competing=[2], random_state=0).fit(table.drop(columns="pain"), COMPETING)
    assert model.ignored_ == dict.fromkeys(["time", "years"], "the time") | dict.fromkeys(
        ["event", "state"], "the status"
    )
    assert PSORiskOrdinal().fit(table, GRADED).ignored_["pain"] == "the target"
    with pytest.raises(ValueError, match="'years' cannot be used: it is the time"):
        model.set_params(require=["years"]).fit(table, COMPETING)


@pytest.mark.parametrize(("model", "y"), KINDS)
def test_pure_noise_gives_no_confident_card(model, y):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 40))).add_prefix("x")
    with pytest.warns(NoSignalWarning):
        chances = model.fit(noise, y[:300]).card_.chances(noise)
    assert (chances.max() - chances.min()).max() < 0.15 and "better than chance" in str(model.card_)


@pytest.mark.parametrize(("model", "y"), KINDS)
def test_weights_dask_and_constraints(model, y):
    copies = np.arange(N) % 3
    rows = np.repeat(np.arange(N), copies)
    weighted, repeated = (
        clone(model).fit(X, y, copies).card_,
        clone(model).fit(X.iloc[rows], y.iloc[rows]).card_,
    )
    np.testing.assert_allclose(weighted.chances(X), repeated.chances(X), atol=1e-6)

    parts = [dd.from_pandas(part, npartitions=3) for part in (X.join(y), y, pd.Series(copies))]
    assert clone(model).fit(*parts).card_ == weighted
    small, large = (clone(model).fit(X, y, scale * (copies + 0.5)).card_ for scale in (0.01, 1000.1))
    np.testing.assert_allclose(small.chances(X), large.chances(X), atol=1e-3)

    rules = {"require": ["noise"], "exclude": ["site"], "cutoffs": {"age": [50]}, "directions": {"age": 1}}
    card = clone(model).set_params(**rules).fit(X, y).card_
    assert set(card.features) == {"noise", "age", "frail"} and "age ≥ 50" in set(card.table()["condition"])


def test_a_line_is_measured_in_cases_and_not_in_exposure():
    sudden, enduring = X.index < 30, TIMED.time.rank(ascending=False, method="first") <= 4
    y = TIMED.assign(time=TIMED.time.mask(sudden, 1), event=TIMED.event.mask(sudden, 1))
    assert survival_card(y, pd.DataFrame({"sudden": sudden, "enduring": enduring})).features == ["sudden"]


@pytest.mark.parametrize(("model", "y"), KINDS)
def test_all_that_a_binary_card_has(model, y):
    card = model.fit(X, y).card_.labelled({"age": "Age"}, outcome="relapse").grouped({"low": 0, "high": 0.5})
    assert ScoreCard.from_json(card.to_json()) == card and card.sheet()["points"].min() == 0
    assert all(
        card.risks.scope in text
        for text in (str(card), card.to_markdown(), card.to_html(), str(card.rules()))
    )
    assert ((card.interview(X).predict(X) == card.event) == (card.group(X) == "high")).all()

    with sqlite3.connect(":memory:") as database:
        X.to_sql("cases", database)
        scored = pd.read_sql(card.to_sql("cases"), database)
    pd.testing.assert_frame_equal(scored[card.chances(X).columns], card.chances(X))
    assert scored["risk_group"].tolist() == list(card.group(X))

    edited = card.edit(X, y, points={"noise > 0": 1})
    settings = {"horizons": card.horizons, "competing": card.risks.competing} if card.horizons else {}
    typed = ScoreCard.from_lines(
        card.table().set_index("condition")["points"].to_dict(), X=X, y=y, **settings
    )
    for other in edited, typed, card.recalibrate(X, y):
        np.testing.assert_allclose(other.chances(X).mean(), card.chances(X).mean(), atol=0.005)
    assert card.recalibrate(X, prevalence=0.2).risk(X).mean() == pytest.approx(0.2)
    with pytest.raises(ValueError, match="unlike on the card"):
        card.recalibrate(X.assign(age=120 - X.age, frail=1 - X.frail), y)


@pytest.mark.parametrize(("model", "y"), KINDS)
def test_arrays_and_sparse_input(model, y):
    dense = X[["age", "frail"]].to_numpy()
    assert (
        clone(model).fit(sparse.csr_array(dense), y).predict(dense) == model.fit(dense, y).predict(dense)
    ).all()


@pytest.mark.parametrize(
    ("risks", "settings", "message"),
    [
        ({0: [0.2, 0.1], 1: [0.3, 0.4]}, {"horizons": [1, 5]}, "lower by a later horizon"),
        ({0: 0.1, 1: 0.3}, {"horizons": [1, 5]}, "needs 2 risks, one for each horizon"),
        ({0: [0.5, 0.3, 0.1], 1: [0.3, 0.4, 0.3]}, {"grades": [1, 2, 3]}, "score 0 must add up to 1"),
    ],
)
def test_bad_published_tables(risks, settings, message):
    with pytest.raises(ValueError, match=message):
        ScoreCard.from_lines({"frail": 1}, risks, **settings)


@pytest.mark.parametrize("kind", ["survival", "ordinal"])
def test_saved_files_give_the_same_answers(kind):
    saved = Path(__file__).parent / "saved"
    card, cases = ScoreCard.load(saved / f"{kind}-2.json"), pd.read_csv(saved / f"{kind}-2.csv")
    chances = (card.at(1000) if card.horizons else card).chances(cases)
    np.testing.assert_allclose(chances, cases[chances.columns], atol=1e-8)
    assert list(card.group(cases)) == cases["group"].tolist()


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [PSORiskOrdinal()],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "words have no order"},
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_half_grades_are_grades_and_measurements_are_not():
    codes = GRADED.cat.codes.to_numpy()
    whole, half = (PSORiskOrdinal(random_state=0).fit(X, y) for y in (codes, codes / 2))
    assert half.classes_.tolist() == [0, 0.5, 1, 1.5]
    np.testing.assert_allclose(half.predict_proba(X), whole.predict_proba(X))
    assert half.score(X, codes / 2) == pytest.approx((whole.predict(X) == codes).mean())
    assert half.card_.recalibrate(X, codes / 2).grades == half.card_.grades
    assert ScoreCard.from_lines({"frail": 1}, X=X, y=codes / 2).grades == half.card_.grades
    with pytest.raises(ValueError, match="continuous"):
        PSORiskOrdinal().fit(X, codes / 7)
    assert len(PSORiskOrdinal().fit(X, pd.Categorical(codes / 7, ordered=True)).classes_) == 4


def test_a_table_of_one_column_keeps_the_order_of_its_grades():
    assert PSORiskOrdinal().fit(X, GRADED.to_frame()).classes_.tolist() == GRADES


def test_the_follow_up_is_no_predictor_after_it_is_cut_short_or_rescaled():
    table = X.assign(days=TIMED.time, logged=np.log1p(TIMED.time), died=TIMED.event)
    one_year = pd.DataFrame({"time": TIMED.time.clip(upper=365), "event": TIMED.event * (TIMED.time <= 365)})
    for y in (TIMED, one_year):
        ignored = PSORiskSurvival(random_state=0).fit(table, y).ignored_
        assert ignored == {"days": "the time", "logged": "the time", "died": "the status"}
