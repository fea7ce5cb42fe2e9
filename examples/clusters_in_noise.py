"""k-means on uniform noise and on real clusters: both get tidy labels, and only one passes the test.

python examples/clusters_in_noise.py [--url http://localhost:8000] [--out FOLDER]
"""

import argparse
from pathlib import Path

import httpx
import numpy as np


def requests():
    rng = np.random.default_rng(0)
    noise = rng.random((400, 2))
    blobs = np.repeat([[0, 0], [6, 0], [3, 5]], 130, axis=0) + rng.normal(size=(390, 2))
    for name, rows, method in [
        ("clusters-in-noise", noise, {"name": "kmeans", "n_clusters": 4}),
        ("clusters-found", blobs, {"name": "kmeans"}),
        ("dendrogram", blobs, {"name": "agglomerative"}),
    ]:
        yield name, {"features": rows.tolist(), "columns": ["x", "y"], "method": method}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://localhost:8000")
    parser.add_argument("--out", type=Path, default=Path())
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with httpx.Client(base_url=arguments.url, timeout=60) as client:
        for name, body in requests():
            reply = client.post("/cluster", json=body).raise_for_status().json()
            picture = client.post("/cluster", json=body, headers={"Accept": "image/svg+xml"})
            (arguments.out / f"{name}.svg").write_bytes(picture.raise_for_status().content)
            print(f"{name}.svg: {reply['n_clusters']} clusters, {reply['structure']}")
