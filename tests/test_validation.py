"""`validate` on the tables and models that users bring."""

import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, brier_score_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from psorisk_ifco import (
    IFCO,
    PSORisk,
    ScoreCard,
    cross_validate,
    load_dataset,
    partial_dependence,
    validate,
)
from psorisk_ifco.acquisition.planned import PlannedPolicy
from psorisk_ifco.assess.models import as_model
from psorisk_ifco.assess.resampling import is_training_table
from psorisk_ifco.assess.sample import read_sample
from psorisk_ifco.core import workers
from psorisk_ifco.core.chance import NoSignalWarning

X, y = load_dataset("german")
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.25, random_state=0, stratify=y)


@pytest.fixture(scope="module")
def model():
    return PSORisk(random_state=0).fit(X_train, y_train)


def noise(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n_rows, 6))).add_prefix("x"), rng.random(n_rows) < 0.4


def test_an_estimator_its_saved_card_and_its_recipe_get_one_internal_report(model):
    card = ScoreCard.from_json(model.card_.to_json())
    reports = [
        validate(each, X_train, y_train, resamples=5) for each in (model, card, PSORisk(random_state=0))
    ]
    for report in reports:
        assert (report.kind, report.card) == ("internal", model.card_)
        pd.testing.assert_frame_equal(report.metrics, reports[0].metrics)


def test_the_training_table_is_recognised_shuffled_and_as_text(model):
    order = np.random.default_rng(0).permutation(len(X_train))
    text = X_train.iloc[order, ::-1].astype(str).reset_index(drop=True)
    assert validate(model.card_, text, y_train.to_numpy()[order].astype(str), resamples=5).kind == "internal"


def test_a_card_with_real_valued_scores_recognises_its_training_table():
    numbers, labels = load_breast_cancer(return_X_y=True)
    card = PSORisk.paper(n_iterations=2, n_particles=8, random_state=0).fit(numbers[:300], labels[:300]).card_
    assert card.per_unit
    assert validate(card, numbers[:300], labels[:300], resamples=5).kind == "internal"
    assert validate(card, numbers[300:], labels[300:]).kind == "as_is"


def claims_new_rows(report):
    return re.search("external|held.out", f"{report} {report.to_html()}", re.IGNORECASE)


@pytest.mark.parametrize("rows", [np.s_[:], X_train.index[:200], X_test.index], ids=["more", "part", "new"])
def test_only_the_user_can_call_rows_new(model, rows):
    table, weights = (X.loc[rows], y.loc[rows]), np.full(len(X.loc[rows]), 2)
    report = validate(model, *table, weights)
    assert report.kind == "as_is" and "tested as it is" in report.title and not claims_new_rows(report)
    assert validate(model.card_, *table, kind="external").title == "External validation"


@pytest.mark.parametrize("case", ["no recipe", "called external", "few columns"])
def test_the_training_table_is_never_called_new(model, case):
    card = (
        replace(model.card_, history=replace(model.card_.history, settings={}))
        if case == "no recipe"
        else model.card_
    )
    table = X_train[card.features] if case == "few columns" else X_train
    with pytest.warns(UserWarning, match="optimistic"):
        report = validate(card, table, y_train, kind="external" if case == "called external" else "auto")
    assert report.kind == "apparent" and not claims_new_rows(report)


def test_a_policy_tells_its_table_from_a_twin_with_the_same_classes():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    first, twin = (pd.DataFrame(rng.random((400, 4)) < 0.3 + 0.3 * labels[:, None]) for _ in range(2))
    policy = PlannedPolicy.from_json(IFCO(random_state=0).fit(first, labels).policy_.to_json())
    assert validate(policy, twin, labels, kind="external").kind == "external"
    assert validate(policy, first[::-1], labels[::-1], resamples=5).kind == "internal"


def test_a_policy_of_version_1_is_recognised_by_its_cut_offs():
    policy = IFCO(random_state=0).fit(X_train, y_train).policy_
    older = PlannedPolicy(replace(policy.about, mean_answers=()), policy.numbers)
    assert is_training_table(as_model(older), read_sample(X_train, y_train))
    assert not is_training_table(as_model(older), read_sample(X_test, y_test))  # though both have 30% events


def test_a_leaking_column_that_the_card_never_saw_is_left_out(model):
    leaky = X_train.assign(written_off=y_train * 100)
    for each in model, ScoreCard.from_json(model.card_.to_json()):
        assert validate(each, leaky, y_train, resamples=5).metrics.loc["AUC", "estimate"] < 0.8


def test_outcomes_in_another_order_are_refused(model):
    card, shuffled = model.card_, y_train.sample(frac=1, random_state=0)
    for use in partial(validate, card), card.recalibrate, card.edit, partial(card.compare, card):
        with pytest.raises(ValueError, match="different orders"):
            use(X_train, shuffled)
    with pytest.raises(ValueError, match="X and subgroups"):
        validate(card, X_train, y_train, subgroups=X_train["age"].sort_values())


def test_columns_named_by_numbers():
    numbered = X_train[["duration", "housing"]].set_axis([7, 8], axis=1)
    model = PSORisk(require=[7], random_state=0).fit(numbered, y_train)
    assert set(validate(model, numbered, y_train, subgroups=8, resamples=5).subgroups["by"]) == {"8"}
    assert partial_dependence(model, numbered, columns={7: [6, 48]})["value"].tolist() == [6, 48]


def test_other_estimators():
    numbers = X.select_dtypes("number")
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(numbers[:500], y[:500])
    assert validate(pipeline, numbers[:500], y[:500], np.arange(500) % 3, resamples=5).kind == "internal"
    report = validate(pipeline, numbers[500:], y[500:], kind="external")
    expected = roc_auc_score(y[500:], pipeline.predict_proba(numbers[500:])[:, 1])
    assert report.metrics.loc["AUC", "estimate"] == pytest.approx(expected)
    search = GridSearchCV(PSORisk(), {"model_size": [2]}, cv=2).fit(X_train, y_train)
    assert validate(search, X_test, y_test).kind == "as_is"


def test_weights_match_scikit_learn_and_repeated_rows(model):
    weights = np.arange(len(X_test)) % 4
    report, risk = validate(model, X_test, y_test, weights), model.card_.risk(X_test)
    for name, metric in {"AUC": roc_auc_score, "Brier score": brier_score_loss}.items():
        assert report.metrics.loc[name, "estimate"] == pytest.approx(
            metric(y_test, risk, sample_weight=weights)
        )
    rows = np.repeat(np.arange(len(X_test)), weights)
    for name, table in validate(model, X_test.iloc[rows], y_test.iloc[rows]).tables.items():
        pd.testing.assert_frame_equal(table, report.tables[name])


def test_the_event_need_not_be_the_last_class():
    labels = y.map({0: "good", 1: "bad"})
    words, numbers = (validate(PSORisk(), X, target, resamples=5) for target in (labels, y))
    pd.testing.assert_frame_equal(words.cutoffs, numbers.cutoffs)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_model_that_memorises_gains_nothing_from_copies(grouped):
    table, labels = noise(150)
    rows = np.repeat(np.arange(150), 4)
    visits = table.iloc[rows] + grouped * np.random.default_rng(1).normal(0, 1e-3, (600, 6))
    found = cross_validate(KNeighborsClassifier(1), visits, labels[rows], groups=rows if grouped else None)
    assert found.loc["AUC", "lower"] < 0.5 < found.loc["AUC", "upper"]


def test_a_tally_validates_like_the_rows_it_counts():
    tally = pd.DataFrame({"a": [0, 0, 1, 1] * 2, "b": [0, 1] * 4})
    labels, counts = np.repeat([0, 1], 4), np.array([900, 400, 300, 100, 50, 100, 150, 200])
    rows = np.repeat(np.arange(8), counts)
    found = (
        cross_validate(PSORisk(), tally, labels, counts),
        cross_validate(PSORisk(), tally.iloc[rows], labels[rows]),
    )
    np.testing.assert_allclose(found[0].loc["AUC"], found[1].loc["AUC"], atol=0.005)


def test_noise_is_reported_as_noise():
    with pytest.warns(NoSignalWarning):
        report = validate(PSORisk(), *noise(300), resamples=10)
    assert report.metrics.loc["AUC", "lower"] < 0.5 < report.metrics.loc["AUC", "upper"]
    assert "beats chance" in report.to_html() and "empty card" in str(report)


def test_any_number_of_jobs_gives_the_same_report(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "START_AFTER", 0)
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(processes=False, n_workers=1, threads_per_worker=2, **local) as client:
        texts = [str(validate(PSORisk(), X, y, resamples=10, n_jobs=jobs)) for jobs in (None, 2, client)]
    assert texts[0] == texts[1] == texts[2]


def test_threads_leave_the_warning_filters_alone():
    before = list(warnings.filters)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda _: cross_validate(PSORisk(), X, y, resamples=5), range(3)))
    assert warnings.filters == before and found[0].equals(found[2])


def test_users_text_stays_text_and_global_state_is_untouched(tmp_path):
    name = r"<script>$\oops$ {{7*7}}"
    table = X.rename(columns={"checking_status": name}).assign(
        site=np.where(X.index % 2, "$a_$", "<img src=x>")
    )
    plt.close("all")
    settings = dict(plt.rcParams)
    report = validate(
        PSORisk(), table, y.rename("<b>"), subgroups=["site", name], reference=table, resamples=5
    )
    report.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and "{{7*7}}" in page
    assert not any(text in page for text in ("<script", "<img src=x", "<b>", "http"))
    assert (dict(plt.rcParams), plt.get_fignums()) == (settings, [])


def test_a_subgroup_with_one_outcome_has_no_auc(model):
    report = validate(model, X_test, y_test, subgroups=y_test.where(X_test["age"] < 60))
    assert report.subgroups["subgroup"].tolist() == ["0", "1", "missing"]
    assert report.subgroups["auc"].isna().tolist()[:2] == [True, True] and "Subgroups" in report.to_html()


def test_a_policy_with_three_classes():
    wine, kinds = load_wine(return_X_y=True, as_frame=True)
    policy = IFCO(random_state=0).fit(wine[::2], kinds[::2])
    assert validate(policy, wine[::2], kinds[::2], resamples=5).kind == "internal"
    report = validate(policy, wine[1::2], kinds[1::2], subgroups="alcohol", reference=wine[::2])
    expected = accuracy_score(kinds[1::2], policy.predict(wine[1::2])), policy.cost(wine[1::2]).mean()
    assert report.kind == "as_is" and "Accuracy" in report.to_html()
    np.testing.assert_allclose(report.metrics.loc[["Accuracy", "Cost"], "estimate"], expected)


def test_a_saved_policy_is_searched_again_and_its_mistakes_are_priced():
    fitted = IFCO(0.05, [[0, 1], [5, 0]], random_state=0).fit(X_train, y_train)
    policy = PlannedPolicy.from_json(fitted.policy_.to_json())
    report = validate(policy, X_train.assign(written_off=y_train), y_train, resamples=5)
    assert report.kind == "internal" and report.metrics.loc["AUC", "estimate"] < 0.8
    mistakes = np.where(y_test, 5, 1) * (policy.predict(X_test) != y_test)
    report = validate(policy, X_test, y_test)
    assert report.kind == "as_is"
    assert report.metrics.loc["Cost of mistakes", "estimate"] == pytest.approx(mistakes.mean())


def test_a_typed_in_card_with_its_own_word_for_the_event():
    lines, risks = {"duration >= 24": 1, "age < 30": 1}, {0: 0.2, 1: 0.35, 2: 0.5}
    card, labels = ScoreCard.from_lines(lines, risks, event="bad"), y.map({0: "good", 1: "bad"})
    for report in validate(card, X, labels), validate(card, X, y, positive=1):
        assert report.kind == "as_is"
        assert report.metrics.loc["AUC", "estimate"] == pytest.approx(roc_auc_score(y, card.points(X)))


def test_a_recalibrated_card_knows_the_table_of_its_risks(model):
    with pytest.warns(UserWarning, match="optimistic"):
        assert validate(model.card_.recalibrate(X_test, y_test), X_test, y_test).kind == "apparent"


def test_an_interview_is_judged_by_its_cards_record(model):
    interview = model.card_.interview(X_train, threshold=0.5)
    assert validate(interview, X_test, y_test).kind == "as_is"
    with pytest.warns(UserWarning, match="optimistic"):
        assert validate(interview, X_train, y_train).kind == "apparent"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": y_test.map({0: "good", 1: "bad"})}, "'bad' is not among the model's classes"),
        ({"y": y_test * 0}, "one class"),
        ({"y": y_test[:5]}, "250 rows but the target has 5"),
        ({"X": X_test[["age"]]}, "needs the column"),
        ({"kind": "both"}, "kind must be"),
        ({"kind": "internal", "resamples": 0}, "resamples must be"),
        ({"subgroups": "sex"}, "`subgroups` needs the column 'sex'"),
        ({"subgroups": "ward " + np.arange(250).astype(str)}, "the limit is 100"),
        ({"model": PSORisk}, "Expected a card"),
    ],
)
def test_mistakes_are_named(model, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        validate(**{"model": model, "X": X_test, "y": y_test} | change)
