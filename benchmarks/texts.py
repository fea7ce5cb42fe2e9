"""Text and sparse rows beside scikit-learn's pipelines, on one core each: times of docs/speed.md.

python -m benchmarks.texts --peers .venv/peers [fits] [serving]

Needs wrk and Linux.
"""

import io
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.clock import request_rate, sender
from benchmarks.harness import command_line, print_table, seconds, uncached_server
from benchmarks.text_draws import as_texts, draw_counts

N_TEST = 10_000
_TRAIN = """
import joblib, pandas
from sklearn import feature_extraction, linear_model, pipeline
rows = pandas.read_csv({path!r})
words = feature_extraction.text.TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
model = pipeline.make_pipeline(words, linear_model.LogisticRegression()).fit(rows.text, rows.label)
joblib.dump(model, "model.joblib")
"""


def text_files(n_rows):
    counts, labels = draw_counts(n_rows + N_TEST, width=50_000, length=15)
    table = pd.DataFrame({"text": as_texts(counts), "label": labels})
    return [part.to_csv(index=False).encode() for part in (table[:n_rows], table[n_rows:])]


def sparse_files(n_rows):
    counts, labels = draw_counts(n_rows + N_TEST, width=1_000_000, length=50, lean=0.3)
    files = io.BytesIO(), io.BytesIO()
    for file, rows in zip(files, (slice(n_rows), slice(n_rows, None)), strict=True):
        dump_svmlight_file(counts[rows], labels[rows], file)
    return [file.getvalue() for file in files]


def read_text(file):
    table = pd.read_csv(io.BytesIO(file))
    return table.text, table.label


def read_sparse(file):
    return load_svmlight_file(io.BytesIO(file), n_features=1_000_000, zero_based=True)


def fits(_environment):
    """Both sides start from the file's bytes. The peer tries six penalties in three folds."""

    def line(kind, n_rows):
        make, read, weigh = {
            "texts": (text_files, read_text, TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)),
            "sparse rows": (sparse_files, read_sparse, TfidfTransformer(sublinear_tf=True)),
        }[kind]
        (file, new), replies = make(n_rows), []
        with uncached_server() as server:
            api = server.client

            def fit(content):
                dataset_id = api.call("/datasets", content=content)["dataset_id"]
                replies.append(api.call("/fit-supervised", {"dataset_id": dataset_id}))

            fit(new[: new.index(b"\n", 5000)])
            start = time.perf_counter()
            peak = server.peak_growth(lambda: fit(file))
            ours = time.perf_counter() - start
            found = api.call("/predict/file", params={"model_id": replies[-1]["model_id"]}, content=new)[
                "labels"
            ]
        warnings.simplefilter("ignore")
        start, logistic = (
            time.perf_counter(),
            LogisticRegressionCV(Cs=np.logspace(-3, 2, 6), cv=3, scoring="neg_log_loss"),
        )
        peer = make_pipeline(weigh, logistic).fit(*read(file))
        theirs, (rows, labels) = time.perf_counter() - start, read(new)
        errors = (f"{np.mean(each != labels):.1%}" for each in (np.array(found), peer.predict(rows)))
        return (
            f"{n_rows:,} {kind}",
            f"{ours:.2f}",
            f"{theirs:.2f}",
            f"{theirs / ours:.1f}",
            *errors,
            f"{peak / 2**20:.0f}",
        )

    header = ["input", "upload and fit, s", "peer, s", "ratio", "error", "peer's", "peak, MiB"]
    print_table(header, (line(kind, n) for kind in ("texts", "sparse rows") for n in (2000, 100_000)))


def serving(environment):
    file, new = text_files(10_000)
    texts = read_text(new)[0].tolist()
    with uncached_server() as server:
        dataset_id = server.client.call("/datasets", content=file)["dataset_id"]
        model = {"model_id": server.client.call("/fit-supervised", {"dataset_id": dataset_id})["model_id"]}
        one, many = (model | {"records": [{"text": text} for text in some]} for some in (texts[:1], texts))
        ours = (
            request_rate(f"{server.url}/predict", one),
            1 / seconds(sender(f"{server.url}/predict", many), 5),
        )
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "rows.csv")).write_bytes(file)
        with peers.mlserver(environment, _TRAIN.format(path=str(path))) as infer:
            one, many = (
                {
                    "inputs": [{"name": "text", "shape": [len(some)], "datatype": "BYTES", "data": some}],
                    "parameters": {"content_type": "str"},
                    "outputs": [{"name": "predict_proba"}],
                }
                for some in (texts[:1], texts)
            )
            theirs = request_rate(infer, one), 1 / seconds(sender(infer, many), 5)
    lines = zip(("one sentence", f"{N_TEST:,} sentences"), ours, theirs, strict=True)
    print_table(
        ["request", "a second", "MLServer's", "ratio"],
        ([n, f"{a:,.1f}", f"{b:,.1f}", f"{a / b:.1f}"] for n, a, b in lines),
    )


def main():
    arguments = command_line(__doc__, [fits, serving], folder=False, peers=True)
    threadpool_limits(1)  # with more, the peer is several times slower on shared cores
    for part in arguments.parts.values():
        part(arguments.peers)


if __name__ == "__main__":
    main()
