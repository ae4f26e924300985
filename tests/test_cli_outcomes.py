"""Survival and ordinal cards on the command line."""

import io
import re
import sqlite3
import sys
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from psorisk_ifco import PSORiskOrdinal, PSORiskSurvival, ScoreCard
from psorisk_ifco.cli.main import main

rng = np.random.default_rng(0)
X = pd.DataFrame({"age": rng.integers(40, 90, 600), "frail": rng.integers(0, 2, 600)})
ILLNESS = (X.age >= 70) + 1.5 * X.frail
ENDS = rng.exponential([900, 2000, 3000], (600, 3)) / np.exp(np.outer(ILLNESS, [0, 1, 0]))
TIMES = pd.DataFrame({"time": ENDS.min(axis=1).round(), "event": ENDS.argmin(axis=1)})
CARE = pd.cut(ILLNESS + rng.logistic(size=600), [-99, 0.5, 2, 99], labels=["home", "ward", "icu"])
TIMED = "fit timed.csv --target status --time fu"
GRADED = "fit graded.csv --target care --ordinal"
ORDER = "--order care=home,ward,icu"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("outcomes")):
        X.assign(fu=TIMES.time, status=TIMES.event, gaps=TIMES.time[1:]).to_csv("gaps.csv", index=False)
        X.assign(fu=TIMES.time, status=TIMES.event).to_csv("timed.csv", index=False)
        X.assign(care=CARE).to_csv("graded.csv", index=False)
        X.assign(care=CARE).to_parquet("graded.parquet")
        X.assign(care=CARE.cat.codes).to_csv("coded.csv", index=False)
        Path("labels.csv").write_text(
            "column,label,unit,values\nfu,Follow-up,days,\nstatus,,,0=alive; 1=died; 2=moved\n"
            "care,Care,,0=Home; 1=Ward; 2=Intensive\n"
        )
        more = " --risk-groups low=0,high=40% --resamples 0 -o "
        timed = f"{TIMED} --labels labels.csv --competing moved --horizon 90,365 --horizon 30"
        assert main(f"{timed}{more}timed.json".split()) == 0
        assert main(f"{GRADED} {ORDER} --grade icu{more}graded.json".split()) == 0
    return folder


@pytest.fixture
def run(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def run(command, typed="", status=0):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        capsys.readouterr()
        found, printed = main(command.split()), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


def test_a_survival_card_is_the_librarys_with_the_files_names(run):
    card = ScoreCard.load("timed.json")
    expected = PSORiskSurvival(horizons=[30, 90, 365], competing=[2], random_state=0).fit(X, TIMES).card_
    pd.testing.assert_frame_equal(card.chances(X), expected.chances(X))
    assert (card.target, card.history.timed_by, card.risks.scope) == ("status", "fu", "by 365 days")
    assert "Cross-validated Harrell's C: 0.6" in run(f"{TIMED} --competing 2").out


@pytest.mark.parametrize("source", [f"graded.csv {ORDER}", "graded.parquet", "coded.csv --labels labels.csv"])
def test_the_order_of_grades_comes_from_an_option_a_type_or_numbers(run, source):
    printed = run(f"fit {source} --target care --ordinal --resamples 5 -o own.json").out
    expected = PSORiskOrdinal(random_state=0).fit(X, CARE).predict_proba(X)
    np.testing.assert_allclose(ScoreCard.load("own.json").chances(X), expected)
    assert "Cross-validated mean AUC: 0.7" in printed


def test_a_table_of_counts_is_split_case_by_case(run):
    X.assign(age=X.age // 10, care=CARE).value_counts().to_csv("counts.csv")
    printed = run(f"fit counts.csv --target care --ordinal {ORDER} --weights count").out
    estimate, lower, upper = map(float, re.findall(r"0\.\d+", printed.partition("generalised C")[2]))
    assert estimate > 0.65 and upper - lower < 0.1


@pytest.mark.parametrize("kind", ["timed", "graded"])
def test_predict_and_sql_give_the_cards_chances(run, kind):
    card = ScoreCard.load(f"{kind}.json")
    scored = pd.read_csv(io.StringIO(run(f"predict {kind}.json {kind}.csv --reasons 1").out))
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("cases", database)
        selected = pd.read_sql(run(f"export {kind}.json --table cases").out, database)
    for found in scored, selected:
        pd.testing.assert_frame_equal(found[list(card.chances(X))], card.chances(X))
        assert found["risk_group"].tolist() == list(card.group(X))
    assert scored["points"].tolist() == card.points(X).tolist() and "reason_1" in scored


def test_another_main_risk_moves_the_groups_and_says_so(run):
    printed = run("predict timed.json timed.csv --horizon 200")
    scored, card = pd.read_csv(io.StringIO(printed.out)), ScoreCard.load("timed.json").at(200)
    np.testing.assert_allclose(scored["risk_200"], card.risk(X))
    assert scored["risk_group"].tolist() == list(card.group(X)) and "were set for" in printed.err


def test_ask_names_its_risk_and_gives_every_chance(run):
    printed = run("ask graded.json --grade ward --known age=80 --known frail=1").out
    home = ScoreCard.load("graded.json").chances(pd.DataFrame({"age": [80], "frail": [1]})).iloc[0, 0]
    assert "Risk that care is ward or higher" in printed and f"home: {home:.1%}" in printed
    assert "by 90 days: no (the risk is under 90%)" in run("ask timed.json --horizon 90 --threshold 0.9").out


def test_labels_reach_a_saved_cards_grades_and_times(run):
    run("fit coded.csv --target care --ordinal --resamples 0 -o coded.json")
    assert "Intensive" in run("export coded.json --labels labels.csv --format text").out
    run(f"{TIMED} --competing 2 --horizon 90 --resamples 0 -o bare.json")
    assert "Risk by 90 days" in run("export bare.json --labels labels.csv --format text").out


@pytest.mark.parametrize(("kind", "statistic"), [("timed", "Harrell's C"), ("graded", "Generalised C")])
def test_report_repeats_the_search(run, kind, statistic):
    printed = run(f"report {kind}.json {kind}.csv --resamples 5 --against age --reference {kind}.csv").out
    assert printed.startswith("Internal validation") and statistic in printed and "better than age" in printed


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit graded.csv --target care", "if they are grades, add --ordinal"),
        (GRADED, "Give the target an --order"),
        (f"{GRADED} {ORDER} --paper", "--paper is for an outcome with two classes"),
        (f"{GRADED} {ORDER} --positive icu", "--positive cannot go with --ordinal"),
        (f"{GRADED} {ORDER} --grade home", "one of the grades ['ward', 'icu']"),
        (f"{TIMED} --class-weight balanced", "cannot go with --time"),
        ("fit timed.csv --target status --horizon 30", "--horizon needs --time"),
        (TIMED, "the competing events with --competing"),
        (f"{TIMED} --competing 3", "--competing names '3'"),
        (f"{TIMED} --competing 2 --horizon 99999", "beyond the follow-up"),
        ("fit gaps.csv --target status --time gaps --competing 2", "The time in 'gaps' is blank in 1 row"),
        ("predict graded.json graded.csv --horizon 30", "--horizon is for a survival card"),
        ("report graded.json graded.csv --time age", "are for a survival card"),
        ("report timed.json graded.csv --target frail", "the follow-up with --time"),
    ],
)
def test_mistakes_are_named_in_the_commands_words(run, command, message):
    assert message in run(command, status=1).err
