"""RiskSLIM's 36 yes/no columns for adult, which the paper used, rebuilt from the shipped raw table.

The rows and values are those of `adult_riskslim`. Two names are corrected to say what the column holds:
`Age_leq_21` is 1 from age 21 upward, and `Graduate` leaves out doctorates.
"""

import pandas as pd

GRADES = ["1st-4th", "5th-6th", "7th-8th", "9th", "10th", "11th", "12th"]
SERVICES = ["Handlers-cleaners", "Other-service", "Priv-house-serv", "Sales", "Transport-moving"]
SKILLED = ["Craft-repair", "Machine-op-inspct", "Prof-specialty", "Protective-serv", "Tech-support"]


def adult_indicators(raw: pd.DataFrame) -> dict[str, dict[str, pd.Series]]:
    "For each raw column, the indicators that are made from it."
    age, employer, education, job = raw["age"], raw["workclass"], raw["education"], raw["occupation"]
    marital, hours, race = raw["marital-status"], raw["hours-per-week"], raw["race"]
    native = raw["native-country"].isin(["United-States", "Canada"])
    return {
        "age": {
            "age 21 or over": age >= 21,
            **{
                f"age {low} to {high}": age.between(low, high) for low, high in [(22, 29), (30, 44), (45, 59)]
            },
            "age 60 or over": age >= 60,
        },
        "workclass": {
            "private sector": employer == "Private",
            "public sector": employer.isin(["Federal-gov", "Local-gov", "State-gov"]),
            "self-employed, unincorporated": employer == "Self-emp-not-inc",
            "self-employed, incorporated": employer == "Self-emp-inc",
        },
        "education": {
            "high school diploma": education.isin(["HS-grad", "Some-college"]),
            "associate or professional degree": education.isin(["Assoc-acdm", "Assoc-voc", "Prof-school"]),
            "bachelor's degree": education == "Bachelors",
            "master's degree": education == "Masters",
            "no high school diploma": education.isin(GRADES),
        },
        "occupation": {
            "managerial job": job == "Exec-managerial",
            "administrative job": job == "Adm-clerical",
            "armed forces": job == "Armed-Forces",
            "service job": job.isin(SERVICES),
            "skilled job": job.isin(SKILLED),
            "farming job": job == "Farming-fishing",
        },
        "marital-status": {
            "married": marital.str.startswith("Married"),
            "divorced or separated": marital.isin(["Divorced", "Separated"]),
            "widowed": marital == "Widowed",
            "never married": marital == "Never-married",
        },
        "hours-per-week": {
            "works under 40 hours": hours < 40,
            "works 40 to 49 hours": hours.between(40, 49),
            "works 50 hours or more": hours >= 50,
        },
        "sex": {"male": raw["sex"] == "Male", "female": raw["sex"] == "Female"},
        "race": {
            "white": race == "White",
            "black": race == "Black",
            "other race": ~race.isin(["White", "Black"]),
        },
        "native-country": {
            "born in the US or Canada": native,
            "born elsewhere": ~native & raw["native-country"].notna(),
        },
        "capital-gain": {"any capital gains": raw["capital-gain"] > 0},
        "capital-loss": {"any capital loss": raw["capital-loss"] > 0},
    }


def encode_adult(raw: pd.DataFrame) -> pd.DataFrame:
    groups = adult_indicators(raw).values()
    return pd.DataFrame({name: values for group in groups for name, values in group.items()}).astype("int8")
