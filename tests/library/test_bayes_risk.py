"""`mtbayes.bayes_risk`, against the reference values and the service."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import norm

import mtbayes


def test_scalars_are_one_task_and_all_labels_give_the_closed_form():
    found = mtbayes.bayes_risk(snr=4, alpha=0.5, eta=1)
    assert found.risk == pytest.approx([norm.sf(np.sqrt(4 * 2 / (1 + 2)))])
    assert found.risk_oracle == pytest.approx([norm.sf(2)])


def test_counts_in_numpy_integers_a_matrix_and_a_rare_class_give_what_the_service_does(api):
    tasks = [{"snr": 3, "labeled": n, "unlabeled": 500, "positive_share": 0.2} for n in (0, 300)]
    matrix = [[1, 0.6], [0.6, 1]]
    reply = api.call("/bayes-risk", {"tasks": tasks, "dimension": 200, "correlation_matrix": matrix})
    found = mtbayes.bayes_risk(
        3,
        labeled=np.array([0, 300]),
        unlabeled=500,
        dimension=200,
        correlation=np.array(matrix),
        positive_share=0.2,
    )
    for name, values in vars(found).items():
        assert values.tolist() == pytest.approx([task[name] for task in reply["tasks"]])


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ({"eta": 20}, "eta"),
        ({"snr": [1, 2], "correlation": 3}, "correlation"),
        ({"snr": [1, 2, 3], "correlation": -0.9}, "correlation"),
        ({"snr": [1, 2]}, "correlation"),
        ({"snr": [1, 2], "alpha": [1, 2, 3]}, "shapes"),
        ({"snr": np.nan}, "snr"),
        ({"alpha": "many"}, "alpha"),
        ({"n_classes": object()}, "numbers"),
    ],
)
def test_bad_input_raises_a_value_error_that_names_it(arguments, word):
    with pytest.raises(ValueError, match=word):
        mtbayes.bayes_risk(**{"snr": 1, "alpha": 1, "eta": 0.5} | arguments)


def test_the_package_loads_nothing_heavy_until_it_is_used():
    script = "import sys, mtbayes; assert not {'numpy', 'sklearn', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
