"""The calculator gives Python's answers in Chromium, and Markdown keeps text as text."""

import html
import re
from dataclasses import replace

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect, sync_playwright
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
from psorisk_ifco.card.model import Count, History
from psorisk_ifco.card.printing import sheet_of
from psorisk_ifco.export.text import percent

pytestmark = pytest.mark.filterwarnings("ignore::psorisk_ifco.core.columns.UnseenValueWarning")
OFFLINE = """--disable-gpu --disable-quic --no-first-run
    --disable-background-networking --disable-component-update --disable-sync"""
CARD = ScoreCard.from_lines({"age >= 65": 2, "smoker": 1}, {0: "2%", 1: "5%", 2: "12%", 3: "30%"})


@pytest.fixture(scope="module")
def page():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE.split())
        yield browser.new_page(offline=True, viewport={"width": 360, "height": 640})
        browser.close()


@pytest.fixture
def show(page, tmp_path):
    "Open a card's calculator from a file. It must raise no error, load nothing else, and fit the phone."
    path, errors, requests = tmp_path / "card.html", [], []
    listeners = {"pageerror": lambda error: errors.append(error), "request": lambda r: requests.append(r.url)}
    for event, listener in listeners.items():
        page.on(event, listener)

    def open_card(card):
        path.write_text(card.to_html(), encoding="utf-8")
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    yield open_card
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert not errors and set(requests) == {path.as_uri()}


ANSWER = """words => {
  document.querySelectorAll("fieldset").forEach((question, i) => {
    const option = [...question.querySelectorAll("option")]
      .find(o => o.text.replace(/ \\S+$/, "") === words[i]);
    if (!option) return [...question.querySelectorAll("span")].find(s => s.textContent === words[i]).click();
    option.selected = true;
    option.dispatchEvent(new Event("input", { bubbles: true }));
  });
  return ["score", "risk"].map(id => document.getElementById(id).textContent);
}"""


def button_for(column, value):
    code = column.code(value)
    if code == column.missing_code or (column.kind == "flag" and value == 2):
        return "Unknown"
    if column.kind == "category":
        return value if value in column.levels else "anything else"
    return ["No", "Yes"][code] if column.kind == "flag" else column.describe([code])


def test_random_cards(page, show):
    for seed in range(6):
        show(card := random_card(seed))
        cases = some_cases(card, 12).replace({c.name: {2: 1} for c in card.columns if c.kind == "flag"})
        for case, score in zip(cases.to_dict("records"), card.points(cases), strict=True):
            words = [button_for(column, case[column.name]) for column in card.columns]
            assert page.evaluate(ANSWER, words) == [f"Score {score}", f"Risk {percent(card.risk_at(score))}"]


def test_by_keyboard_with_no_risk_until_the_end(page, show):
    show(CARD)
    for key in ["Tab", "ArrowRight"]:
        page.keyboard.press(key)
    assert page.inner_text("#risk") == "" and "1 of 2 left" in page.inner_text("#score")
    for key in ["Tab", "ArrowRight", "ArrowRight"]:
        page.keyboard.press(key)
    assert page.inner_text("#risk") == "Risk 12.0%"
    assert "smoker. The risk could be from 12.0% to 30.0%" in page.inner_text("#caution")
    for key in ["Tab", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#risk")).to_be_empty()


def test_per_unit_and_empty_cards(page, show):
    show(PER_UNIT)
    for case in PER_UNIT_CASES.to_dict("records"):
        for name in ("dose", "weight"):
            question = page.get_by_role("group", name=name)
            question.get_by_role("checkbox").set_checked(pd.isna(case[name]))
            if pd.notna(case[name]):
                question.get_by_role("textbox").fill(str(case[name]))
        page.get_by_role("radio", name=button_for(PER_UNIT.columns[2], case["smoker"]) + " ").first.check()
        assert float(page.inner_text("#score").split()[1]) == pytest.approx(PER_UNIT.points(case)[0])
        assert page.inner_text("#risk") == f"Risk {percent(PER_UNIT.risk(case)[0])}"
    page.get_by_role("textbox").first.fill("7,5")
    assert page.inner_text("#risk") == "" and "plain number" in page.inner_text("#caution")
    show(EMPTY)
    assert page.inner_text("#risk") == "Risk 26.9%"


def test_text_stays_text(page, show):
    show(AWKWARD_CARD)
    assert page.title() == page.inner_text("h1") == f"Risk of {AWKWARD} (= 1)"
    assert page.evaluate(ANSWER, [AWKWARD])[0] == "Score 2" and page.locator("script").count() == 1


def test_it_prints_on_one_page(page, show):
    learned = replace(random_card(2, 5), history=History((Count(0, 40, 13),)))
    for card in CARD, learned, flag_card([5, 5, 4, 4, 3, 3, 2, 2, 1, 1] * 2, -5, 0.2):
        show(card)
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1


@pytest.mark.parametrize("card", [AWKWARD_CARD, PER_UNIT, EMPTY, random_card(1, 10)])
def test_markdown_renders_as_the_cards_own_words(card):
    rendered = MarkdownIt().enable(["table", "strikethrough"]).render(card.to_markdown())
    assert set(re.findall(r"<(\w+)", rendered)) <= {"h3", "p", "table", "thead", "tbody", "tr", "th", "td"}
    texts = list(map(html.unescape, re.findall(r">([^<\n]+)</", rendered)))
    assert {*card.table()["condition"], *sheet_of(card).notes} <= set(texts)
