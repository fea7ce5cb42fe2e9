import copy
import csv
import io
import re
from itertools import product
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mtbayes.theory.correlation import to_correlation

UNLABELLED = {"tasks": [{"name": name, "snr": 1, "alpha": 1, "eta": 0} for name in "ab"], "correlation": 0.7}
COUNTED = {
    "tasks": [{"name": name, "snr": 1.5, "labeled": 20, "unlabeled": 60} for name in "abc"],
    "correlation": 0.5,
    "dimension": 100,
}

RARE = {"tasks": [{"name": "a", "snr": 4, "alpha": 1, "eta": 0, "positive_share": 0.05}]}


def axis(parameter, start, stop, steps, *tasks, **more):
    return {
        "parameter": parameter,
        "start": start,
        "stop": stop,
        "steps": steps,
        "tasks": tasks or None,
        **more,
    }


def sweep(specification, *axes):
    return {"specification": specification, "axes": axes}


def risks(api, specification, field="risk"):
    reply = api.post("/bayes-risk", json=specification)
    return [task[field] for task in reply.json()["tasks"]] if reply.is_success else None


@pytest.mark.parametrize("correlation", [0, 0.3, 0.7, 1])
def test_the_risk_is_one_half_in_just_the_cells_of_the_closed_form(api, correlation):
    request = sweep(
        UNLABELLED | {"correlation": correlation}, *(axis("snr", 1 / 64, 1.5, 96, name) for name in "ab")
    )
    reply = api.call("/sweep", request)
    first, second = np.meshgrid(*(one["values"] for one in reply["axes"]), indexing="ij")
    stuck = (
        (first <= 1)
        & (second <= 1)
        & ((1 - first**2) * (1 - second**2) >= correlation**4 * first**2 * second**2)
    )
    both = np.array([task["risk"] for task in reply["tasks"]]) == 0.5
    assert np.array_equal(both.all(axis=0), stuck.ravel())
    assert correlation == 0 or np.array_equal(both[0], both[1])


@pytest.mark.parametrize(
    ("specification", "axes"),
    [
        (UNLABELLED, [axis("snr", -1, 2, 4, "a"), axis("eta", 0, 1.5, 4, "b")]),
        (UNLABELLED, [axis("sigma", -0.5, 1, 4), axis("alpha", 0.01, 100, 3, "a", scale="log")]),
        (COUNTED, [axis("labeled", 0, 10, 4, "a", "b"), axis("unlabeled", -50, 100, 4, "a")]),
        (COUNTED, [axis("positive_share", 0, 0.75, 4, "a"), axis("label_noise", -0.2, 0.6, 5)]),
        (COUNTED, [axis("n_classes", 1, 7, 4), axis("label_noise", 0, 0.8, 3, "b")]),
        (RARE, [axis("snr", 4.5, 5.5, 3), axis("n_classes", 2, 3, 2)]),
        (COUNTED, [axis("correlation", -1.2, 1.2, 7), axis("labeled", 1, 1000, 3, scale="log")]),
    ],
)
def test_each_cell_is_what_bayes_risk_gives_or_null(api, specification, axes):
    reply = api.call("/sweep", sweep(specification, *axes))
    cells = [(x, y) for x in reply["axes"][0]["values"] for y in reply["axes"][1]["values"]]
    for cell, values in enumerate(cells):
        single = copy.deepcopy(specification)
        for swept, value in zip(reply["axes"], values, strict=True):
            if swept["parameter"] in ("correlation", "n_classes"):
                single[swept["parameter"]] = value
                continue
            for task in (task for task in single["tasks"] if task["name"] in swept["tasks"]):
                task |= {swept["parameter"]: value} | ({"snr": None} if swept["parameter"] == "sigma" else {})
        for field in ("risk", "risk_message_passing"):
            expected = risks(api, single, field) or [None] * len(single["tasks"])
            found = [(task[field] or task["risk"])[cell] for task in reply["tasks"]]
            assert found == pytest.approx(expected, abs=1e-12)


def test_a_sweep_as_csv(api):
    request = sweep(UNLABELLED, axis("eta", 0.5, 1.5, 3, "a"))
    rows = list(
        csv.DictReader(io.StringIO(api.post("/sweep", json=request, headers={"accept": "text/csv"}).text))
    )
    assert [row["eta of a"] for row in rows] == ["0.5", "1.0", "1.5"]
    assert [float(row["risk_b"]) if row["risk_b"] else None for row in rows] == api.call("/sweep", request)[
        "tasks"
    ][1]["risk"]


@pytest.mark.parametrize(
    "axes",
    [
        [axis("snr", 0.1, 10, 9, scale="log")],
        [axis("snr", -2, -1, 1)],
        [axis("snr", 0.5, 1.5, 9), axis("correlation", 0, 1, 9)],
        [axis("snr", 1, 1, 1), axis("alpha", 0.1, 10, 2, scale="log")],
    ],
)
def test_in_a_picture_names_stay_text(api, axes):
    names = ["<script>$x$", "_\x01&"]
    specification = UNLABELLED | {"tasks": [{"name": name, "snr": 1, "alpha": 1, "eta": 0} for name in names]}
    reply = api.post("/sweep", json=sweep(specification, *axes), headers={"accept": "image/svg+xml"})
    texts = [element.text for element in ElementTree.fromstring(reply.content).findall(".//{*}text")]
    assert {"<script>$x$", "_ &", "snr", "Bayes risk"} <= set(texts)
    assert any("Phase boundary" in str(text) for text in texts) == (axes[-1]["steps"] > 1 and len(axes) == 2)


@pytest.mark.parametrize("title", ["same", "risk_a"])
def test_as_csv_no_column_is_lost_to_another_of_its_title(api, title):
    axes = [axis("snr", 1, 2, 2, title=title), axis("alpha", 3, 4, 2, title=title)]
    reply = api.post("/sweep", json=sweep(UNLABELLED, *axes), headers={"accept": "text/csv"})
    header, *rows = (line.split(",") for line in reply.text.splitlines())
    assert len(set(header)) == len(header) == 4
    assert [[float(cell) for cell in row[:2]] for row in rows] == [[1, 3], [1, 4], [2, 3], [2, 4]]


def test_a_map_puts_its_ticks_and_its_boundary_where_the_formula_does(api):
    """With one task the boundary is alpha x snr² = 1. One axis is logarithmic, and one runs backwards."""
    specification = {"tasks": [{"snr": 1, "alpha": 1, "eta": 0}]}
    request = sweep(specification, axis("snr", 0.1, 100, 9, scale="log"), axis("alpha", 40, 10, 7))
    picture = ElementTree.fromstring(
        api.post("/sweep", json=request, headers={"accept": "image/svg+xml"}).content
    )
    paths = [
        np.array(re.findall(r"-?[\d.]+", path.get("d")), float) for path in picture.findall(".//{*}path")
    ]
    marks = [path for path in paths if len(path) == 4]
    across = sorted(mark[0] for mark in marks if mark[0] == mark[2])
    up = sorted(mark[1] for mark in marks if mark[1] == mark[3] and mark[2] < mark[0])
    x, y = max(paths, key=len).reshape(-1, 2).T
    snr = 10 ** np.interp(x, across, [-1, 0, 1, 2])
    alpha = np.interp(y, up, [40, 30, 20, 10])
    assert np.ptp(alpha) == pytest.approx(30)
    assert alpha * snr**2 == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("more", [[], [axis("positive_share", 0.02, 0.1, 9)]], ids=["curve", "map"])
@pytest.mark.parametrize(("start", "hard"), [(4, True), (20, False)])
def test_a_picture_marks_a_hard_phase_and_the_csv_has_both_risks(api, more, start, hard):
    request = sweep(RARE, axis("snr", start, start + 2, 21), *more)
    picture = api.post("/sweep", json=request, headers={"accept": "image/svg+xml"})
    assert ("Hard phase" in picture.text) == hard
    table = csv.DictReader(io.StringIO(api.post("/sweep", json=request, headers={"accept": "text/csv"}).text))
    assert any(float(row["risk_message_passing_a"]) > float(row["risk_a"]) for row in table) == hard


def test_bad_sweeps_are_refused(refused):
    refused("/sweep", sweep(UNLABELLED, axis("n_classes", 2, 5, 4, "a")), "axes[0].tasks", "same n_classes")
    refused("/sweep", sweep(UNLABELLED | {"n_classes": 3}, axis("positive_share", 0.1, 0.5, 3)), "equal size")
    refused("/sweep", sweep(UNLABELLED, *[axis("label_noise", 0, 0.1, 2)] * 2), "same quantity")
    refused("/sweep", sweep(UNLABELLED, axis("snr", 1, 2, 3), axis("sigma", 1, 2, 3, "a")), "same quantity")
    refused("/sweep", sweep(UNLABELLED, axis("snr", 1, 2, 3, "z")), "axes[0].tasks")
    refused("/sweep", sweep(UNLABELLED, axis("labeled", 1, 2, 3)), "dimension")
    refused("/sweep", sweep(UNLABELLED, axis("snr", 0, 2, 3, scale="log")), "axes[0]", "log")
    refused(
        "/sweep", sweep(UNLABELLED, axis("snr", 1, 2, 10**6), axis("eta", 0, 1, 10**6)), "limit", status=413
    )


def test_the_threshold_is_where_each_group_turns_feasible(api):
    tasks = [
        {"snr": snr, "alpha": alpha, "eta": eta}
        for snr, alpha, eta in [(0.5, 2, 0), (0.8, 0.4, 0), (3, 1, 0), (1, 1, 0.1)]
    ]
    matrix = np.eye(4)
    matrix[0, 1] = matrix[1, 0] = -0.6
    specification = {"tasks": tasks, "correlation_matrix": matrix.tolist()}
    assert risks(api, specification)[0] == 0.5  # the same body, cached for another route
    pair, strong, labelled = api.call("/phase-threshold", specification)["groups"]
    assert (pair["tasks"], pair["feasible"], labelled["snr_factor"]) == (["task_1", "task_2"], False, 0)
    assert (strong["snr_factor"], strong["alpha_factor"]) == pytest.approx((1 / 3, 1 / 9))
    for field in ("snr", "alpha"):
        for nudge in (1 - 1e-9, 1 + 1e-9):
            scaled = [task | {field: task[field] * pair[f"{field}_factor"] * nudge} for task in tasks]
            assert (risks(api, specification | {"tasks": scaled})[0] < 0.5) == (nudge > 1)


@pytest.mark.parametrize(
    "specification",
    [
        RARE,
        {"tasks": [{"snr": 4, "alpha": 1, "eta": 0}] * 2, "correlation": 0.7, "n_classes": 20},
        {"tasks": [*RARE["tasks"], {"snr": 0.2, "alpha": 1, "eta": 0}], "correlation": 0.3},
    ],
)
def test_a_hard_phase_lies_between_the_two_thresholds(api, specification):
    [group] = api.call("/phase-threshold", specification)["groups"]
    assert group["snr_factor_message_passing"] == pytest.approx(group["top_eigenvalue"] ** -0.5)
    for parameter in ("snr", "alpha"):
        assert group[f"{parameter}_factor"] < 0.98 * group[f"{parameter}_factor_message_passing"]
        for method, nudge in product(("", "_message_passing"), (1 - 1e-5, 1 + 1e-5)):
            factor = group[f"{parameter}_factor{method}"] * nudge
            tasks = [task | {parameter: task[parameter] * factor} for task in specification["tasks"]]
            [found, *_] = api.call("/bayes-risk", specification | {"tasks": tasks})["tasks"]
            assert (found[f"risk{method}"] < found["risk_guessing"]) == (nudge > 1)


def test_a_known_centre_and_uneven_classes_need_no_threshold(api):
    [group] = api.call("/phase-threshold", RARE | {"center_known": True})["groups"]
    assert (group["feasible_message_passing"], group["has_labels"], group["snr_factor"]) == (True, False, 0)


def after(specification, option, amount):
    changed = copy.deepcopy(specification)
    task = next(task for task in changed["tasks"] if task["name"] == option["task"])
    labeled = task["alpha"] * task["eta"] + amount * (option["action"] != "add_unlabeled")
    task["alpha"] += amount * (option["action"] != "label_existing")
    task["eta"] = min(labeled / task["alpha"], 1) if task["alpha"] else 0
    return changed


@settings(max_examples=40)
@given(st.integers(0, 2**31), st.integers(1, 3), st.floats(0.001, 0.999))
def test_each_option_of_a_plan_does_what_it_says(api, seed, n_tasks, ambition):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n_tasks, 2))
    tasks = [
        {
            "name": f"t{at}",
            "snr": rng.uniform(0.2, 5),
            "alpha": rng.choice([0, 0.1, 1, 3]),
            "eta": rng.choice([0, 0.1, 1]),
        }
        for at in range(n_tasks)
    ]
    specification = {"tasks": tasks, "correlation_matrix": to_correlation(factors @ factors.T).tolist()}
    now = api.call("/bayes-risk", specification)["tasks"][0]
    target = now["risk"] - ambition * (now["risk"] - now["risk_oracle"])
    options = api.call("/plan", {"specification": specification, "task": "t0", "target_risk": target})[
        "options"
    ]
    assert len(options) == 3 * n_tasks
    assert options[0]["reachable"]
    for option in options:
        if option["reachable"]:
            assert risks(api, after(specification, option, option["amount"]))[0] == pytest.approx(
                target, abs=1e-7
            )
            assert risks(api, after(specification, option, 0.99 * option["amount"]))[0] > target
        else:
            acted_on = tasks[int(option["task"][1:])]
            most = acted_on["alpha"] * (1 - acted_on["eta"]) if option["action"] == "label_existing" else 1e11
            assert (
                target
                < option["risk"]
                == pytest.approx(risks(api, after(specification, option, most))[0], abs=1e-6)
            )


@pytest.mark.parametrize(
    ("specification", "target", "jumps"),
    [
        ({"tasks": [RARE["tasks"][0] | {"snr": 5}]}, 0.045, True),
        ({"tasks": [RARE["tasks"][0] | {"eta": 0.5, "label_noise": 0.1}]}, 0.025, False),
        (UNLABELLED | {"n_classes": 3}, 0.5, False),
    ],
)
def test_a_plan_aims_at_message_passing_even_where_the_risk_jumps(api, specification, target, jumps):
    def reached(option, amount):
        return risks(api, after(specification, option, amount), "risk_message_passing")[0]

    reply = api.call("/plan", {"specification": specification, "task": "a", "target_risk": target})
    assert reply["current_risk"] == risks(api, specification, "risk_message_passing")[0]
    options = [option for option in reply["options"] if option["reachable"]]
    assert len(options) >= 2
    for option in options:
        assert reached(option, option["amount"]) == pytest.approx(option["risk"], abs=1e-7)
        assert option["risk"] <= target < reached(option, 0.9999 * option["amount"])
    assert any(option["risk"] < target - 0.005 for option in options) == jumps


def test_cheap_wrong_labels_are_weighed_against_dear_right_ones(api):
    def task(labeled, noise):
        return {"snr": 2, "labeled": labeled, "label_noise": noise}

    def options(**costs):
        request = {"specification": {"dimension": 500, "tasks": [task(100, 0)]}, "target_risk": 0.14}
        return api.call("/plan", request | {"costs": costs | {"add_unlabeled": 99}})["options"]

    cheap, dear = options(add_labeled=10, offers=[{"price": 3, "label_noise": 0.2}])[:2]
    assert (cheap["label_noise"], dear["label_noise"]) == (0.2, 0)
    assert cheap["n_rows"] > dear["n_rows"]
    assert options(add_labeled=3, label_noise=0.2)[0] == cheap
    assert options(tasks=[{"name": "task_1", "add_labeled": 3, "label_noise": 0.2}])[0] == cheap
    # Two sources of labels are two tasks with the same classes.
    for n_rows, enough in ((cheap["n_rows"], True), (cheap["n_rows"] - 1, False)):
        pooled = {"dimension": 500, "correlation": 1, "tasks": [task(100, 0), task(n_rows, 0.2)]}
        assert (risks(api, pooled)[0] <= 0.14) == enough


def test_a_noise_that_a_plan_cannot_use_is_refused(refused):
    request = {"target_risk": 0.1, "costs": {"offers": [{"price": 1, "label_noise": 0.5}]}}
    refused("/plan", request | {"specification": RARE}, "costs.offers[0].label_noise", "below 0.5")
    refused("/plan", request | {"model_id": "example"}, "costs.offers[0].label_noise", "specification")


def test_sample_and_simulate_follow_the_specification(api, refused):
    many = {
        "tasks": [{"snr": 4, "alpha": 4, "eta": 0.5, "label_noise": 0.2}],
        "dimension": 100,
        "n_classes": 3,
    }
    drawn = api.call("/sample", {"specification": many})
    fit = api.call("/fit-semi-supervised", {"dataset_id": drawn["dataset_id"], "method": "paper"})
    assert fit["classes"] == [0, 1, 2]
    [simulated] = api.call("/simulate", {"specification": many})["tasks"]
    assert simulated["risk_message_passing"] == pytest.approx(risks(api, many)[0])
    assert simulated["measured_error"] == pytest.approx(simulated["risk"], abs=0.007)
    assert fit["tasks"][0]["expected_error"] == pytest.approx(simulated["risk"], abs=0.015)
    refused(
        "/sample", {"specification": many | {"n_classes": 100, "dimension": 50}}, "dimension", "99 or more"
    )


def test_options_are_ranked_by_the_callers_costs(api):
    def first(**costs):
        request = {"specification": COUNTED, "task": "a", "target_risk": 0.196, "costs": costs}
        option = api.call("/plan", request)["options"][0]
        assert option["n_rows"] == np.ceil(100 * option["amount"])
        return option["action"], option["task"]

    assert first() == ("add_labeled", "a")
    assert first(add_labeled=50, label_existing=50) == ("add_unlabeled", "a")
    assert first(tasks=[{"name": "c", "add_labeled": 0.001}]) == ("add_labeled", "c")


def test_a_target_already_met_needs_nothing(api):
    options = api.call("/plan", {"specification": COUNTED, "task": "a", "target_risk": 0.45})["options"]
    assert {(option["amount"], option["n_rows"]) for option in options} == {(0, 0)}


def test_a_models_plan_and_curve_agree_and_start_from_its_expected_error(api):
    specification = {"tasks": [{"snr": 2, "labeled": 60, "unlabeled": 40}], "dimension": 100}
    dataset_id = api.call("/sample", {"specification": specification})["dataset_id"]
    fit = api.call("/fit-semi-supervised", {"dataset_id": dataset_id})
    model, [task] = {"model_id": fit["model_id"]}, fit["tasks"]
    today, later = api.call("/learning-curve", model | {"label_counts": [60, 240]})["points"]
    assert today["expected_error_interval"] == pytest.approx(task["expected_error_interval"])
    assert later["expected_error"] < today["expected_error"] == pytest.approx(task["expected_error"])

    plan = model | {"target_risk": later["expected_error"], "confidence": 0.5}
    new, existing = api.call("/plan", plan)["options"]
    assert (new["action"], new["n_rows"], new["risk_interval"]) == (
        "add_labeled",
        180,
        later["expected_error_interval"],
    )
    assert (existing["action"], existing["reachable"]) == ("label_existing", False)
    assert later["expected_error"] < existing["risk"] < today["expected_error"]


def test_a_surer_plan_takes_more_labels_and_a_target_under_the_floor_is_out_of_reach(api, refused):
    specification = {"tasks": [{"snr": 2, "labeled": 60}], "dimension": 100}
    dataset_id = api.call("/sample", {"specification": specification})["dataset_id"]
    fit = api.call("/fit-supervised", {"dataset_id": dataset_id})
    model, today = {"model_id": fit["model_id"]}, fit["tasks"][0]["expected_error"]

    def rows_for(target, **fields):
        return api.call("/plan", model | {"target_risk": target} | fields)["options"][0]["n_rows"]

    assert 0 == rows_for(today, confidence=0.5) < rows_for(today, confidence=0.7) < rows_for(today)
    curve = api.call("/learning-curve", model)
    assert [point["n_labels"] for point in curve["points"]][::2] == [15, 60, 240, 960, 3840]
    low, high = curve["error_floor_interval"]
    assert low < curve["error_floor"] < min(high, curve["points"][-1]["expected_error"])
    assert rows_for(0.99 * curve["error_floor"], confidence=0.5) is None
    refused("/plan", model | {"target_risk": 0.2, "confidence": 1}, "confidence")

    picture = api.post("/learning-curve", json=model, headers={"accept": "image/svg+xml"})
    assert f"floor: {curve['error_floor']:.1%}" in "".join(ElementTree.fromstring(picture.content).itertext())


def test_a_target_far_above_the_interval_of_twenty_labels_is_already_met(api):
    specification = {"dimension": 5, "tasks": [{"snr": 6, "labeled": 20}]}
    dataset_id = api.call("/sample", {"specification": specification})["dataset_id"]
    fit = api.call("/fit-supervised", {"dataset_id": dataset_id, "method": "linear"})
    expected, (_, high) = (fit["tasks"][0][key] for key in ("expected_error", "expected_error_interval"))

    def needed(target):
        return api.call("/plan", {"model_id": fit["model_id"], "target_risk": target})["options"][0]["n_rows"]

    assert needed(1.1 * high) == 0
    assert needed(1.1 * expected) != 0


def test_nothing_is_promised_on_noise(api):
    rows = {"features": np.random.default_rng(0).normal(size=(60, 20)).tolist(), "labels": [0, 1] * 30}
    model_id = api.call("/fit-supervised", rows | {"method": "linear"})["model_id"]
    [option] = api.call("/plan", {"model_id": model_id, "target_risk": 0.45})["options"]
    assert not option["reachable"]


def test_a_threshold_beyond_any_table_is_still_answered(api):
    faint = {"tasks": [{"snr": 1e-155, "alpha": 1e12, "eta": 0}], "n_classes": 100}
    [group] = api.call("/phase-threshold", faint)["groups"]
    assert group["snr_factor_message_passing"] == pytest.approx(50 / 1e6 / 1e-155)
    assert not group["feasible"]


@pytest.mark.parametrize("share", [0.05, 0.95])
def test_guessing_meets_a_target_at_the_rare_share(api, share):
    specification = {"tasks": [RARE["tasks"][0] | {"positive_share": share}]}
    options = api.call("/plan", {"specification": specification, "target_risk": 0.05})["options"]
    assert {option["amount"] for option in options} == {0}


def test_a_simulation_survives_draws_whose_labels_lack_the_rare_class(api):
    specification = {"dimension": 20, "tasks": [{"snr": 1, "labeled": 10, "positive_share": 0.01}]}
    request = {"specification": specification, "method": "adaptive", "trials": 3}
    [task] = api.call("/simulate", request)["tasks"]
    assert task["measured_error"] == pytest.approx(0.01, abs=0.01)
