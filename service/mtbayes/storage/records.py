"""Nested dataclasses of arrays, as JSON beside those arrays. Only listed types are ever built, so no code is
run.

A field that is added with a default needs no migration. Renaming a type or a field does.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from mtbayes.arrays import Arrays
from mtbayes.storage.archive import Json


def flatten(value: Any, types: Mapping[str, type], arrays: Arrays, path: str) -> Json:
    """Describe the value, and put each array of it in `arrays` under its path."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"texts": value.tolist()}
    if hasattr(value, "indptr"):
        return {
            "sparse": flatten((value.data, value.indices, value.indptr), types, arrays, path),
            "shape": value.shape,
        }
    if isinstance(value, np.ndarray | np.generic):
        arrays[path] = np.asarray(value)
        return {"array": path}
    if isinstance(value, tuple):
        return {"items": [flatten(item, types, arrays, f"{path}/{at}") for at, item in enumerate(value)]}
    if not is_dataclass(value):
        return {"value": value}
    parts = {
        one.name: flatten(getattr(value, one.name), types, arrays, f"{path}/{one.name}")
        for one in fields(value)
    }
    return {"type": next(name for name, known in types.items() if type(value) is known), "fields": parts}


def rebuild(node: Json, types: Mapping[str, type], arrays: Arrays) -> Any:
    """Undo `flatten`."""
    if "array" in node:
        return arrays[node["array"]]
    if "texts" in node:
        return np.array(node["texts"], object)
    if "sparse" in node:
        from scipy.sparse import csr_array  # slow to load

        matrix = csr_array(rebuild(node["sparse"], types, arrays), shape=tuple(node["shape"]))
        matrix.check_format()  # SciPy's loops trust the indices, and the file may be a caller's
        return matrix
    if "items" in node:
        return tuple(rebuild(item, types, arrays) for item in node["items"])
    if "type" in node:
        return types[node["type"]](
            **{name: rebuild(part, types, arrays) for name, part in node["fields"].items()}
        )
    return node["value"]
