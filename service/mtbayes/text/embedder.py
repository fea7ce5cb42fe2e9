"""Sentence embeddings through ONNX Runtime. Nothing is loaded or downloaded unless a model is named."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import numpy as np
from blake3 import blake3
from cachetools import LRUCache

from mtbayes.arrays import Floats
from mtbayes.errors import UnsuitableData
from mtbayes.progress import checkpoint

_TOKENIZER, _MODELS = "tokenizer.json", ("onnx/model.onnx", "model.onnx")
_MAX_TOKENS, _MAX_CHARACTERS = 256, 4000  # of a text; the rest is not read
_TOKENS_AT_ONCE = 1024
_REMEMBERED_TEXTS = 30_000  # as a fit meets its rows several times

_name: str | None = None
_chosen: ContextVar[str | None] = ContextVar("embedder")


def configure(name: str | None) -> None:
    """Name this process's embedder: a model on the Hugging Face hub, or a folder laid out like one."""
    global _name
    _name = name


@contextmanager
def using(name: str | None) -> Iterator[None]:
    """Use another embedder, or none, inside the block."""
    token = _chosen.set(name)
    try:
        yield
    finally:
        _chosen.reset(token)


def current_name() -> str | None:
    return _chosen.get(_name)


def current() -> "Embedder | None":
    """Return this process's embedder, which is loaded on first use."""
    name = current_name()
    return None if name is None else _load(name)


class Embedder:
    """A text's vector is the mean of its tokens' last states, at unit length."""

    def __init__(self, name: str, tokenizer: Path, model: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self.name = name
        self.digest = blake3().update_mmap(tokenizer).update_mmap(model).hexdigest(16)
        settings = Tokenizer.from_file(tokenizer)
        settings.padding, settings.truncation = None, Truncation(_MAX_TOKENS)
        self._tokenizer = settings.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the server runs one computation on each core
        self._session = onnxruntime.InferenceSession(model, options)
        self._known: LRUCache[str, Floats] = LRUCache(_REMEMBERED_TEXTS)
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Floats:
        """Return the (N, d) float32 vectors."""
        texts = [text[:_MAX_CHARACTERS] for text in texts]
        with self._lock:
            vectors = {text: self._known[text] for text in texts if text in self._known}
        by_length: dict[int, dict[str, list[int]]] = {}  # so that no batch needs padding
        for text in dict.fromkeys(text for text in texts if text not in vectors):
            ids = self._tokenizer.encode(text).ids
            by_length.setdefault(len(ids), {})[text] = ids
        for length, ids_by_text in by_length.items():
            group, step = list(ids_by_text), _TOKENS_AT_ONCE // length
            for batch in (group[start : start + step] for start in range(0, len(group), step)):
                vectors.update(zip(batch, self._run([ids_by_text[text] for text in batch]), strict=True))
        with self._lock:
            self._known.update(vectors)
        return np.array([vectors[text] for text in texts])

    def _run(self, token_ids: list[list[int]]) -> Floats:
        checkpoint()
        ids = np.array(token_ids, np.int64)
        offered = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        states = self._session.run(None, {one.name: offered[one.name] for one in self._session.get_inputs()})[
            0
        ]
        means = states.mean(axis=1)
        return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True), np.float32)


@cache
def _load(name: str) -> Embedder:
    try:
        return Embedder(name, _first_file(name, [_TOKENIZER]), _first_file(name, _MODELS))
    except Exception as error:  # the three libraries share no narrower class
        raise UnsuitableData(
            f"The server cannot load its MTBAYES_TEXT_MODEL ({type(error).__name__}). It needs the extra "
            f"mtbayes[text], and a model with the files {_TOKENIZER} and {' or '.join(_MODELS)}."
        ) from error


def _first_file(name: str, files: Sequence[str]) -> Path:
    """Return the first of these files that the model has, in its folder or from the hub."""
    if Path(name).is_dir():
        return next(path for file in files if (path := Path(name, file)).exists())
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    for file in files[:-1]:
        with suppress(EntryNotFoundError):
            return Path(hf_hub_download(name, file))
    return Path(hf_hub_download(name, files[-1]))
