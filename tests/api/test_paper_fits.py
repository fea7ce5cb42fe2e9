"""The parameters of the paper's model, given to a fit and reported by it."""

import numpy as np
import pytest

RARE = {"dimension": 150, "tasks": [{"snr": 4, "labeled": 500, "positive_share": 0.2, "label_noise": 0.2}]}
MANY = {"dimension": 150, "n_classes": 4, "tasks": [{"snr": 4, "labeled": 500}]}


@pytest.mark.parametrize("method", ["paper", "adaptive"])
@pytest.mark.parametrize("specification", [RARE, MANY], ids=["rare and wrong", "many"])
def test_a_fit_reports_the_specification_that_its_rows_came_from(api, specification, method):
    dataset_id = api.call("/sample", {"specification": specification})["dataset_id"]
    fit = api.call("/fit-supervised", {"dataset_id": dataset_id, "method": method})
    [truth], [found] = specification["tasks"], fit["specification"]["tasks"]
    assert fit["specification"]["n_classes"] == specification.get("n_classes", 2)
    assert found["snr"] == pytest.approx(4, rel=0.15)
    assert found["positive_share"] == pytest.approx(truth.get("positive_share", 0.5), abs=0.05)
    assert found["label_noise"] == pytest.approx(truth.get("label_noise", 0), abs=0.05)
    assert ("true classes" in (fit["tasks"][0]["note"] or "")) == ("label_noise" in truth)
    [again] = api.call("/bayes-risk", fit["specification"])["tasks"]
    assert fit["tasks"][0]["bayes_risk"] == pytest.approx(again["risk"])
    curve = api.call("/learning-curve", {"model_id": fit["model_id"], "label_counts": [125, 500, 2000]})
    assert (np.diff([point["expected_error"] for point in curve["points"]]) < -0.001).all()


def test_given_parameters_give_the_formula_itself(api, refused):
    dataset_id = api.call("/sample", {"specification": RARE})["dataset_id"]
    task = {"name": "task_1", "sigma": 0.5, "label_noise": 0.2, "positive_share": 0.2}
    request = {"dataset_id": dataset_id, "tasks": [task]}
    refused("/fit-supervised", request, "center_known is false")
    [fitted] = api.call("/fit-supervised", request | {"center_known": False})["tasks"]
    assert fitted["bayes_risk"] == pytest.approx(api.call("/bayes-risk", RARE)["tasks"][0]["risk"])
    refused("/fit-supervised", request | {"tasks": [task | {"label_noise": 0.5}]}, "tasks[0].label_noise")
    refused("/fit-supervised", request | {"classes": [-1, 1, 2]}, "tasks[0].positive_share", "two classes")
