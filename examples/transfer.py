"""How much do related tasks help a task with few labels? Fit it with and without them, and test both.

    python examples/transfer.py FILE.npz TARGET [--labels 20] [--draws 10] [--url http://localhost:8000]

The file has the arrays X, y and task. The target keeps `labels` rows; its other rows are the test set.
"""

import argparse
import io

import httpx
import numpy as np


def post(client, path, **request):
    reply = client.post(path, **request)
    if reply.is_error:
        raise SystemExit(reply.json()["detail"])
    return reply.json()


def upload(client, data, rows):
    file = io.BytesIO()
    np.savez(file, **{name: data[name][rows] for name in ("X", "y", "task")})
    return post(client, "/datasets", content=file.getvalue())["dataset_id"]


def expected_and_measured(client, training_id, test_id, target):
    fit = post(client, "/fit-supervised", json={"dataset_id": training_id})
    scores = post(client, "/evaluate", json={"model_id": fit["model_id"], "dataset_id": test_id})
    client.delete(f"/models/{fit['model_id']}")
    client.delete(f"/datasets/{training_id}")
    expected = next(task["expected_error"] for task in fit["tasks"] if task["name"] == target)
    return expected, scores["tasks"][0]["error"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("target")
    parser.add_argument("--labels", type=int, default=20)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--url", default="http://localhost:8000")
    arguments = parser.parse_args()

    data = dict(np.load(arguments.file))
    is_target = data["task"].astype(str) == arguments.target
    if is_target.sum() <= arguments.labels:
        parser.error(
            f"the target needs over {arguments.labels} rows; the tasks are {np.unique(data['task'])}"
        )
    errors = {"alone": [], "with the other tasks": []}
    with httpx.Client(base_url=arguments.url, timeout=600) as client:
        for draw in range(arguments.draws):
            few, test = np.split(
                np.random.default_rng(draw).permutation(np.flatnonzero(is_target)), [arguments.labels]
            )
            test_id = upload(client, data, test)
            for name, rows in zip(errors, (few, np.r_[few, np.flatnonzero(~is_target)]), strict=True):
                errors[name].append(
                    expected_and_measured(client, upload(client, data, rows), test_id, arguments.target)
                )
            client.delete(f"/datasets/{test_id}")
    for name, pairs in errors.items():
        expected, measured = np.mean(pairs, axis=0)
        print(f"{arguments.target}, {name}: test error {measured:.1%} (the fit expected {expected:.1%})")


if __name__ == "__main__":
    main()
