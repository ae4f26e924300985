"Budgets are spent, warnings name remedies that work, and `plan` makes the choices that prices leave open."

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from psorisk_ifco import IFCO
from psorisk_ifco.acquisition import within
from psorisk_ifco.acquisition.estimator import NoQuestionsWarning
from psorisk_ifco.acquisition.planned import PlannedPolicy
from psorisk_ifco.cli.main import main
from psorisk_ifco.core.notices import collecting

KINDS = pytest.mark.parametrize("make", [IFCO, IFCO.protocol], ids=["default", "protocol"])
PRICES = {"age": 1, "pulse": 2, "assay": 20, "scan": 60}


def clinic(n, intercept, strength=1.0, seed=0):
    "Four numbers, of which the dearer say more."
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)).round(2), columns=list(PRICES))
    return X, (rng.random(n) < expit(intercept + strength * X @ [0.5, 0.5, 1.2, 1.6])).astype(int)


def rare():
    "One case in twenty is an event, and no answers make it the likelier class."
    return clinic(3000, -3.2, 0.3)


@KINDS
@pytest.mark.parametrize("budget", [8, 15, 30])
def test_a_budget_is_spent_on_old_rows_and_new(make, budget):
    (X, y), (new, _) = clinic(3000, 0), clinic(5000, 0, seed=1)
    model = make(PRICES, budget=budget, random_state=0).fit(X, y)
    assert 0.95 * budget <= model.cost(X).mean() <= budget
    assert model.cost(new).mean() == pytest.approx(budget, rel=0.1)


@KINDS
def test_a_budget_short_of_the_best_test_buys_another(make):
    X, y = clinic(2000, -1)
    model = make({"age": 30, "pulse": 30, "assay": 20, "scan": 21}, budget=20, random_state=0).fit(X, y)
    assert model.cost(X).mean() == 20 and model.score(X, y) > 1 - y.mean()


def test_a_trimmed_tree_keeps_its_budget_beyond_the_sample_and_in_a_file(monkeypatch):
    monkeypatch.setattr(within, "SEARCH_ROWS", 200)
    X, y = clinic(3000, 0)
    y = y + (X["scan"] > 1)  # three classes, so a tree
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.02)
    costs = pd.DataFrame({"feature": list(PRICES), "cost": PRICES.values()})
    costs = costs.assign(group=[None, None, "lab", "lab"], discounted_cost=[None, None, 5, 45])
    for budget in (12, 40):
        with collecting():
            policy = IFCO(costs, budget=budget, blanks="neutral", random_state=0).fit(X, y).policy_
            spent = policy.cost(X)
            assert 0.9 * budget < spent.mean() <= budget
            assert (PlannedPolicy.from_json(policy.to_json()).cost(X) == spent).all()
            assert [policy.explain(X.iloc[at])["cost"].sum() for at in range(20)] == spent[:20].tolist()


@KINDS
@pytest.mark.parametrize(
    ("table", "settings", "cause"),
    [
        (clinic(600, 0), {"feature_costs": PRICES}, "no answer is worth its cost"),
        (clinic(600, 0), {"feature_costs": PRICES, "budget": 0.5}, "budget is too small"),
        (clinic(600, 0), {"question_budget": 0}, "budget is too small"),
        (rare(), {}, "mistakes that all cost 1"),
        (rare(), {"feature_costs": PRICES}, "its cost, and mistakes that all cost 1"),
        (clinic(600, 0, 0.5), {"misclassification_costs": [[0, 1], [1e6, 0]]}, "these costs of mistakes"),
    ],
)
def test_following_the_warning_gives_a_real_policy(make, table, settings, cause):
    X, y = table
    with pytest.warns(NoQuestionsWarning, match=cause) as said:
        model = make(random_state=0, **settings).fit(X, y)
    assert len(set(model.predict(X))) == 1
    advice = str(said[0].message)
    changes = {name: word or float(number) for name, word, number in ADVICE.findall(advice)}
    changes |= dict.fromkeys(re.findall(r"leave out (\w+)", advice))
    with collecting() as said:
        found = model.set_params(**changes).fit(X, y).predict(X)
    assert not said and found[y == 1].mean() - found[y == 0].mean() > 0.1


ADVICE = re.compile(r'(\w+)=(?:"(\w+)"|(\d+(?:\.\d+)?))')


def test_asking_in_vain_is_pointed_out():
    with pytest.warns(NoQuestionsWarning, match='in vain.*class_weight="balanced"'):
        model = IFCO.paper(0, [[0, 1], [1, 0]]).fit(*rare())
    assert model.start().question


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, (X, y) in {"even": clinic(500, 0), "rare": rare()}.items():
        X.assign(ill=y).to_csv(f"{name}.csv", index=False)
    pd.DataFrame(PRICES.items(), columns=["feature", "cost"]).to_csv("costs.csv", index=False)

    def run(command, status=0):
        assert main(command.split()) == status
        return " ".join(capsys.readouterr())

    return run


def figure(printed, name):
    return re.search(rf"Cross-validated {name}: ([\d.]+)", printed)[1]


@pytest.mark.parametrize("kind", ["", "--protocol"])
def test_plan_shows_the_trade_off_and_its_option_repeats_a_row(run, kind):
    command = f"plan even.csv --target ill --costs costs.csv {kind}"
    printed = run(f"{command} -o p.json")
    rows = re.findall(r"(?m)^(\*?) +([\d.]+) +[\d.]+ +[\d.]+ +([\d.]+) +([\d.]+) +([\d.]+)$", printed)
    [(_, budget, accuracy, *_)] = [row for row in rows if row[0]]
    assert len(rows) >= 4 and f"Chosen: --budget {budget}," in printed and "warning" not in printed
    assert figure(printed, "accuracy") == accuracy
    other = run(f"{command} --budget {rows[1][1]}")
    assert tuple(figure(other, name) for name in ("accuracy", "sensitivity", "specificity")) == rows[1][2:]
    report = run("report p.json even.csv --resamples 5")
    assert "Internal" in report and accuracy in report


@pytest.mark.parametrize("options", ["", "--protocol", "--questions 2", "--costs costs.csv --resamples 0"])
def test_plan_never_says_no_to_every_case_of_a_rare_event(run, options):
    printed = run(f"plan rare.csv --target ill {options} -o p.json")
    assert "--class-weight balanced" in " ".join(printed.split()) and "warning" not in printed
    run("predict p.json rare.csv -o out.csv")
    decided = pd.read_csv("out.csv").groupby("ill")["decision"].mean()
    assert decided[1] > 0.4 and decided[1] - decided[0] > 0.15


def test_plan_refuses_a_budget_that_finds_no_rare_case_and_its_advice_works(run):
    command = "plan rare.csv --target ill --costs costs.csv --resamples 0"
    advice = re.search(r"Set (.*)\.$", run(f"{command} --budget 0.5", 1).strip())[1]
    assert "It starts with" in run(f"{command} {advice.replace(' and ', ' ').replace(chr(34), '')}")


def test_prices_under_one_stay_shares_of_a_mistake(run):
    printed = run("plan even.csv --target ill --cost 0.02 -o p.json")
    settings = PlannedPolicy.load("p.json").settings
    assert "Chosen: no budget" in printed and settings["budget"] is settings["class_weight"] is None
