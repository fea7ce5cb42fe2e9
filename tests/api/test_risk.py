import json
from pathlib import Path

import numpy as np
import pytest

REFERENCE = Path(__file__).parent.parent / "reference"
CASES = json.loads((REFERENCE / "bayes_risk.json").read_text())
GENERAL_CASES = json.loads((REFERENCE / "general_bayes_risk.json").read_text())
FIGURES = json.loads((REFERENCE / "paper_figures.json").read_text())
TASK = {"snr": 1, "alpha": 1, "eta": 1}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_values(api, case):
    tasks = api.call("/bayes-risk", case["request"])["tasks"]
    for field in ("risk", "q_u", "q_v"):
        np.testing.assert_allclose([task[field] for task in tasks], case[field], rtol=1e-9)


@pytest.mark.parametrize("case", GENERAL_CASES)
def test_reference_values_beyond_the_papers_model(api, case):
    reply = api.call("/bayes-risk", case["request"])
    for field in ("risk", "risk_message_passing", "risk_oracle"):
        np.testing.assert_allclose([task[field] for task in reply["tasks"]], case[field], rtol=1e-6)
    hard = np.subtract(case["risk_message_passing"], case["risk"]) > 1e-9
    assert [task["hard_phase"] for task in reply["tasks"]] == hard.tolist()
    assert ("no fast method" in (reply["note"] or "")) == hard.any()


@pytest.mark.parametrize(
    ("task", "more", "guessing", "feasible", "swap"),
    [
        ({"snr": 4.5, "positive_share": 0.05}, {}, 0.05, False, False),
        ({"snr": 5, "positive_share": 0.95}, {}, 0.05, True, False),
        ({"snr": 1, "positive_share": 0.3}, {"center_known": True}, 0.3, True, False),
        ({"snr": 4.4}, {"n_classes": 10}, 0.9, False, False),
        ({"snr": 4.85}, {"n_classes": 10}, 0.9, True, True),
    ],
)
def test_feasible_means_that_some_method_beats_guessing(api, task, more, guessing, feasible, swap):
    [found] = api.call("/bayes-risk", {"tasks": [task | {"alpha": 1, "eta": 0}]} | more)["tasks"]
    assert found["risk_guessing"] == pytest.approx(guessing)
    assert (found["risk"] < found["risk_guessing"]) == found["feasible"] == feasible
    assert found["up_to_label_swap"] == swap


def test_a_batch_gives_what_the_single_route_gives(api):
    requests = [case["request"] for pair in zip(CASES, GENERAL_CASES, strict=False) for case in pair]
    requests.append(CASES[-1]["request"])
    results = api.call("/bayes-risk/batch", {"specifications": requests})["results"]
    assert results == [api.call("/bayes-risk", request) for request in requests]


@pytest.mark.parametrize(
    ("figure", "curve", "task"), [("fig1", "theory", 0), ("fig4", "task1", 0), ("fig4", "task2", 1)]
)
def test_the_papers_curves(api, figure, curve, task):
    given = {name: value for name, value in FIGURES[figure]["params"].items() if isinstance(value, list)}
    tasks = [{name: values[at] for name, values in given.items()} for at in range(2)]
    correlations, expected = np.transpose(FIGURES[figure][curve])
    batch = {"specifications": [{"tasks": tasks, "correlation": value} for value in correlations]}
    risks = [result["tasks"][task]["risk"] for result in api.call("/bayes-risk/batch", batch)["results"]]
    np.testing.assert_allclose(risks, expected, atol=FIGURES[figure]["tolerance"])


def test_counts_and_sigma_are_other_spellings(api):
    counts = api.call(
        "/bayes-risk", {"tasks": [{"sigma": 0.5, "labeled": 50, "unlabeled": 150}], "dimension": 100}
    )
    assert counts == api.call("/bayes-risk", {"tasks": [{"snr": 4, "alpha": 2, "eta": 0.25}]})


def test_the_cache_sees_through_spelling(api):
    first = api.post("/bayes-risk", content=b'{"tasks":[{"snr":3.125,"labeled":7}],"dimension":9}')
    again = api.post(
        "/bayes-risk",
        content=b'{"dimension": 9.0, "correlation": null, "n_classes": 2, "tasks": '
        b'[{"unlabeled": 0, "labeled": 7.0, "name": "task_1", "snr": 3125e-3, "label_noise": 0}]}',
        headers={"content-type": "application/x-www-form-urlencoded"},
    )
    assert (first.headers["x-cache"], again.headers["x-cache"]) == ("miss", "hit")
    assert first.content == again.content


def test_a_matrix_rounded_to_two_decimals_is_projected_and_the_reply_says_so(api):
    rounded = [[1, 0.71, 0], [0.71, 1, 0.71], [0, 0.71, 1]]
    assert api.call("/bayes-risk", {"tasks": [TASK] * 3, "correlation_matrix": rounded})[
        "correlation_projected"
    ]
    plan = {
        "specification": {"tasks": [TASK] * 3, "correlation_matrix": rounded},
        "task": "task_1",
        "target_risk": 0.2,
    }
    assert api.call("/plan", plan)["correlation_projected"]
    assert not api.call("/bayes-risk", {"tasks": [TASK] * 3, "correlation": -0.5})["correlation_projected"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"tasks": [TASK | {"alhpa": 1}]}, ["tasks[0].alhpa", "did you mean 'alpha'"]),
        ({"tasks": [TASK | {"sigma": 1}]}, ["tasks[0]", "snr and sigma"]),
        ({"tasks": [TASK | {"eta": 1.5}]}, ["tasks[0].eta"]),
        ({"tasks": [TASK | {"snr": "1"}]}, ["tasks[0].snr"]),
        ({"tasks": [TASK | {"snr": True}]}, ["tasks[0].snr"]),
        ({"tasks": [{"snr": 1, "labeled": 5}]}, ["dimension"]),
        ({"tasks": [TASK, TASK]}, ["correlation"]),
        ({"tasks": [TASK | {"positive_share": 0}]}, ["tasks[0].positive_share"]),
        ({"tasks": [TASK | {"positive_share": 0.2}], "n_classes": 3}, ["positive_share", "equal size"]),
        ({"tasks": [TASK | {"label_noise": 0.5}]}, ["tasks[0].label_noise", "below 0.5", "says nothing"]),
        ({"tasks": [TASK | {"label_noise": 0.9}], "n_classes": 10}, ["tasks[0].label_noise", "below 0.9"]),
        ({"tasks": [TASK | {"label_noise": 2 / 3}], "n_classes": 3}, ["tasks[0].label_noise"]),
        ({"tasks": [TASK], "n_classes": 101}, ["n_classes", "100"]),
        ({"tasks": [TASK | {"name": "a"}] * 2, "correlation": 0}, ["tasks[1].name"]),
        ({"tasks": [TASK] * 3, "correlation": -0.9}, ["correlation:", "semidefinite"]),
        ({"tasks": [TASK] * 2, "correlation_matrix": [[1, 0.2], [0.3, 1]]}, ["correlation_matrix", "row 0"]),
        ({"tasks": [TASK] * 2, "correlation_matrix": [[0.9, 0], [0, 1]]}, ["diagonal"]),
        ({"tasks": [TASK] * 2, "correlation_matrix": [[1, 0], [0]]}, ["2 x 2"]),
        ({"tasks": [TASK] * 101, "correlation": 0}, ["tasks", "100"]),
        ({"tasks": [TASK], "x" * 100_000: "y" * 100_000}, ["unknown field"]),
        (b'{"tasks": [{"snr": NaN, "alpha": 1, "eta": 1}]}', ["tasks[0].snr", "finite"]),
        (b'{"tasks": [{"snr": 1, "alpha": 1e999, "eta": 1}]}', ["tasks[0].alpha"]),
    ],
)
def test_bad_specifications_name_the_field(refused, body, words):
    assert refused("/bayes-risk", body, *words)["code"] == "invalid_input"


def test_a_bad_specification_in_a_batch_is_named_by_position(refused):
    bad = {"tasks": [TASK] * 3, "correlation": -0.9}
    refused(
        "/bayes-risk/batch", {"specifications": [{"tasks": [TASK]}, bad]}, "specifications[1].correlation"
    )


@pytest.mark.parametrize("body", [b"", b"{", b"\xff\xfe\x00", b"[" * 100_000, b'{"a":' * 5000], ids=len)
def test_what_is_not_json_is_a_400(refused, body):
    assert refused("/bayes-risk", body, "JSON", status=400)["code"] == "malformed_json"
