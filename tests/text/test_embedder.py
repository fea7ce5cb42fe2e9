"""Sentence embeddings, with the real all-MiniLM-L6-v2."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from benchmarks.harness import fresh_server
from benchmarks.text_draws import only, training_set
from mtbayes.classify.adaptive import fit_adaptive, fit_linear
from mtbayes.errors import UnsuitableData
from mtbayes.text import embedder

MODEL = "Xenova/all-MiniLM-L6-v2"
ANIMALS = ["dog", "cat", "horse", "rabbit", "sheep", "goat", "pig", "wolf", "lion", "mouse"]
VEHICLES = ["car", "truck", "bus", "train", "tram", "van", "taxi", "scooter", "tractor", "ship"]
TEXTS, LABELS = [f"I saw a {word}" for word in ANIMALS + VEHICLES], np.repeat([0, 1], 10)
NEW = ["I saw a donkey", "I saw a motorcycle"]


@pytest.fixture(autouse=True)
def configured():
    embedder.configure(MODEL)
    yield
    embedder.configure(None)


def rows(texts):
    return only(text=np.array(texts, object))


def test_similarities_are_those_that_the_model_s_makers_publish():
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    vectors = embedder.current().embed([*texts, "", "word " * 5000])
    np.testing.assert_allclose(
        (vectors @ vectors.T)[[0, 0, 1], [1, 2, 2]], [0.6660, 0.1046, 0.1411], atol=1e-3
    )
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)


def test_a_model_takes_the_same_files_from_a_folder_and_refuses_others_or_none(tmp_path):
    predictor = fit_adaptive(training_set(rows(TEXTS), LABELS)).classifier
    expected = predictor.probabilities(rows(NEW), 0)
    for name, tail in (("same", ""), ("other", "\n")):
        (tmp_path / name / "onnx").mkdir(parents=True)
        (tmp_path / name / "onnx/model.onnx").symlink_to(
            Path(hf_hub_download(MODEL, "onnx/model.onnx")).resolve()
        )
        with Path(
            shutil.copyfile(hf_hub_download(MODEL, "tokenizer.json"), tmp_path / name / "tokenizer.json")
        ).open("a") as file:
            file.write(tail)
    embedder.configure(str(tmp_path / "same"))
    np.testing.assert_allclose(predictor.probabilities(rows(NEW), 0), expected, atol=1e-5)
    for name, has in ((str(tmp_path / "other"), "another"), (None, "none")):
        embedder.configure(name)
        with pytest.raises(UnsuitableData, match=f"all-MiniLM-L6-v2.* has {has}"):
            predictor.probabilities(rows(NEW), 0)


def test_the_linear_method_needs_no_embedder_and_a_folder_with_no_model_is_named(tmp_path):
    embedder.configure(str(tmp_path))
    assert fit_linear(training_set(rows(TEXTS), LABELS)).learners == [{"ngrams": 1.0}]
    with pytest.raises(UnsuitableData, match="MTBAYES_TEXT_MODEL"):
        fit_adaptive(training_set(rows(TEXTS), LABELS))


def test_a_server_with_an_embedder_classifies_words_that_it_never_saw():
    records = [{"text": text, "label": int(label)} for text, label in zip(TEXTS, LABELS, strict=True)]
    with fresh_server(text_model=MODEL) as server:
        fit = server.client.call("/fit-supervised", {"records": records})
        new = {"model_id": fit["model_id"], "records": [{"text": text} for text in NEW]}
        reply = server.client.call("/predict", new)
    assert fit["tasks"][0]["learners"][0]["name"] == "embedding"
    assert np.diag(reply["probabilities"]).min() > 0.7
