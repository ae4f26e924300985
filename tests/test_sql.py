"""A card's SQL gives Python's answers in the real engines."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from programs import program
from random_cards import (
    AWKWARD,
    AWKWARD_CARD,
    EMPTY,
    PER_UNIT,
    PER_UNIT_CASES,
    flag_card,
    random_card,
    some_cases,
)

from psorisk_ifco import ScoreCard

pytestmark = pytest.mark.filterwarnings("ignore::psorisk_ifco.data.columns.UnseenValueWarning")
DOUBLE = "DOUBLE PRECISION"


@contextmanager
def postgres():
    "A throwaway server that listens only on a socket in its own folder."
    initdb, pg_ctl = program("initdb"), program("pg_ctl")
    user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run(
                [*command, "-D", "data"], cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL
            )

        run(initdb, "--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust", "-U", "tester")
        run(pg_ctl, "start", "-l", "log", "-o", f"-F -h '' -p 5432 -k {folder}")
        try:
            with psycopg.connect(
                host=folder, port=5432, user="tester", dbname="postgres", autocommit=True
            ) as link:
                yield link
        finally:
            run(pg_ctl, "stop", "-m", "immediate")


def quoted(text, mark='"'):
    return mark + text.replace(mark, mark * 2) + mark


class Engine:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, frame, types, table="cases"):
        "Values go in as text, which each engine converts to its column's type."
        columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in zip(frame, types, strict=True))
        rows = [
            [str(number), *("NULL" if pd.isna(x) else quoted(str(x), "'") for x in row)]
            for number, row in enumerate(frame.to_numpy(object))
        ]
        values = ", ".join(f"({', '.join(row)})" for row in rows)
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
        self.connection.execute(f"CREATE TABLE {quoted(table)} (id INTEGER, {columns})")
        self.connection.execute(f"INSERT INTO {quoted(table)} VALUES {values}")

    def score(self, card, table="cases", **options):
        cursor = self.connection.execute(card.to_sql(table, self.dialect, keep="id", **options))
        names = [column[0] for column in cursor.description]
        return pd.DataFrame(cursor.fetchall(), columns=names).sort_values("id", ignore_index=True)

    def check(self, card, frame, types, table="cases"):
        self.load(frame, types, table)
        scored, reasons = self.score(card, table, reasons=3), card.reasons(frame)
        assert scored["points"].tolist() == card.points(frame).tolist()
        np.testing.assert_allclose(scored["risk"], card.risk(frame), rtol=1e-14)
        for name in reasons:
            assert scored[name].fillna("").tolist() == reasons[name].fillna("").tolist()


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def engine(request):
    connect = {
        "sqlite": lambda: closing(sqlite3.connect(":memory:")),
        "duckdb": lambda: duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}),
        "postgres": postgres,
    }
    with connect[request.param]() as connection:
        yield Engine(request.param, connection)


def test_random_cards_on_every_boundary(engine):
    types = {"number": DOUBLE, "flag": "INTEGER", "category": "TEXT"}
    for seed in range(12):
        card = random_card(seed)
        engine.check(
            card,
            some_cases(card, 80).astype({c.name: "Int64" for c in card.columns if c.kind == "flag"}),
            [types[c.kind] for c in card.columns],
        )


NUMBERS = {"x >= 0.7": 1, "x > 0.3": 2, "x <= 36.6": 4, "x is missing": 8}
FLAGS = {"x": 1, "not x": 2, "x is missing": 4}
CATEGORIES = {"x is 3 or own": 1, "x is 1": 2, "x is True": 4, "x is missing": 8, "x is None or 0.7": 16}


@pytest.mark.parametrize(
    ("lines", "kind", "values"),
    [
        (NUMBERS, "REAL", np.array([0.7, 0.3, 36.6, 0.69999, 36.600002, np.nan], "float32")),
        (NUMBERS, "NUMERIC(8, 3)", [0.7, 0.3, 0.301, 36.6, None]),
        (NUMBERS, "BIGINT", [0, 1, 37, 2**40]),
        (NUMBERS, "TEXT", [" 0.7 ", "0.30", "1e2", "", "  ", "N/A", "?", "NaN", "-.5", "+37", None]),
        (NUMBERS, DOUBLE, ["NaN", "0.30000000000000004", "0.3"]),
        (FLAGS, "BOOLEAN", [True, False, None]),
        (FLAGS, "INTEGER", [1, 0, 2]),
        (FLAGS, "NUMERIC(4, 2)", [1.0, 0.0, 0.5, None]),
        (FLAGS, "TEXT", ["Yes", "n", " TRUE", "false", "1.0", "0", "", "unknown", None]),
        (CATEGORIES, "TEXT", [" own ", "OWN", "3.0", "03", "true", "True", "None", "", " ", "new", None]),
        (CATEGORIES, "CHAR(8)", ["own", "3", ""]),
        (CATEGORIES, "INTEGER", [3, 1, 4]),
        (CATEGORIES, "REAL", np.array([3, 1, 0.7, np.nan], "float32")),
        (CATEGORIES, "BOOLEAN", [True, False, None]),
    ],
)
def test_any_column_type(engine, lines, kind, values):
    values = (
        list(map(str, values)) if kind == "REAL" and engine.dialect != "sqlite" else values
    )  # NaN, not NULL
    card, frame = ScoreCard.from_lines(lines, curve=(-1, 0.1)), pd.DataFrame({"x": values})
    engine.load(frame.astype(str).where(frame.notna()), [kind])
    expected = card.points(frame.astype("float32") if kind == "REAL" else frame)
    assert engine.score(card)["points"].tolist() == expected.tolist()


def test_per_unit_and_empty_cards(engine):
    engine.check(PER_UNIT, PER_UNIT_CASES, [DOUBLE] * 3)
    engine.check(EMPTY, PER_UNIT_CASES, [DOUBLE] * 3)


def test_the_largest_card(engine):
    rng = np.random.default_rng(0)
    card = flag_card(rng.integers(1, 6, 50), -7, 0.1)
    frame = pd.DataFrame(rng.integers(0, 2, (5, 50)), columns=card.features)
    engine.load(frame, ["INTEGER"] * 50)
    assert engine.score(card)["points"].tolist() == card.points(frame).tolist()


@pytest.mark.parametrize("table", ['my "table"; it\'s --', "card_values", "source"])
def test_text_stays_text(engine, table):
    engine.check(AWKWARD_CARD, pd.DataFrame({AWKWARD_CARD.features[0]: [AWKWARD, "plain"]}), ["TEXT"], table)


def test_mistakes_give_no_score(engine):
    card = ScoreCard.from_lines({"x < 5": 1}, curve=(0, 1))
    errors = sqlite3.Error, duckdb.Error, psycopg.Error
    engine.load(pd.DataFrame({"y": [1]}), ["INTEGER"])
    with pytest.raises(errors):
        engine.score(card)
    engine.load(pd.DataFrame({"x": ["3", "<5", "7 kg"]}), ["TEXT"])
    if engine.dialect == "sqlite":
        assert engine.score(card, reasons=1)[["points", "risk", "reason_1"]].isna().sum().tolist() == [
            2,
            2,
            2,
        ]
    else:
        with pytest.raises(errors, match="<5"):
            engine.score(card)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "oracle"}, "dialect must be"),
        ({"keep": ["Risk"]}, "Cannot keep"),
        ({"reasons": -1}, "number of reasons"),
        ({"table": ""}, "table must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        PER_UNIT.to_sql(**{"table": "cases", **options})
