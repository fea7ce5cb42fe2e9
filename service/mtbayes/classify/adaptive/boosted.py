"""Reading scikit-learn's boosted trees into a `Forest`, which is plain arrays and needs no pickle.

scikit-learn has no public view of these trees. A test holds the forest to its `decision_function`.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mtbayes.arrays import Bools, Floats, Ints
from mtbayes.classify.predictor.forest import Forest

_TASK = -1  # in place of a column


class Booster(NamedTuple):
    model: Any  # a fitted HistGradientBoostingClassifier
    columns: Ints  # of the row as sent, which it read before the task
    outputs: Floats  # (outputs, K), the class that each of its outputs is the logit of
    offsets: Floats  # (K,)

    @property
    def intercepts(self) -> Floats:
        """Return the (K,) logits before any tree."""
        return np.asarray(self.model._baseline_prediction[0] @ self.outputs + self.offsets)


class _Split(NamedTuple):
    tree: int
    left: int  # the bits of the leaves on each side
    right: int
    missing_goes_left: bool
    threshold: float
    levels: tuple[Floats, Floats] | None  # of a category: the codes that go left, and all that are known

    def goes_left(self, cells: Floats) -> Bools:
        if self.levels is None:
            return np.where(np.isnan(cells), self.missing_goes_left, cells <= self.threshold)
        left, known = (np.equal.outer(cells, codes).any(axis=1) for codes in self.levels)
        return np.where(known, left, self.missing_goes_left)


def forest_of(boosters: list[Booster], n_tasks: int) -> Forest:
    """Return the mean of the boosters' trees."""
    splits: dict[int, list[_Split]] = defaultdict(list, {_TASK: []})
    leaves: list[Floats] = []
    classes: list[Floats] = []
    for model, columns, outputs, _ in boosters:
        # The model moves its categories to the front, and numbers their levels anew.
        is_category = (
            model.is_categorical_ if model.is_categorical_ is not None else np.zeros(len(columns) + 1, bool)
        )
        sources = np.append(columns, _TASK)[np.argsort(~is_category, kind="stable")].tolist()
        levels = model._preprocessor.named_transformers_["encoder"].categories_ if is_category.any() else []
        for trees in model._predictors:
            for tree, output in zip(trees, outputs, strict=True):
                for feature, split in _splits_of(tree, len(leaves), levels):
                    splits[sources[feature]].append(split)
                leaves.append(tree.nodes["value"][tree.nodes["is_leaf"] == 1])
                classes.append(output)

    width = max(map(len, leaves))
    dtype = np.min_scalar_type(2**width - 1)

    def masks(cells: Floats, column: int) -> Ints:
        reachable = np.full((len(leaves), len(cells)), np.iinfo(dtype).max, dtype)
        for split in splits[column]:
            reachable[split.tree] &= ~np.where(
                split.goes_left(cells), dtype.type(split.right), dtype.type(split.left)
            )
        return reachable.T

    used = sorted(set(splits) - {_TASK})
    edges = [_edges(splits[column]) for column in used]
    task_masks = masks(np.arange(float(n_tasks)), _TASK) & np.array(
        [2 ** len(values) - 1 for values in leaves], dtype
    )
    return Forest(
        columns=np.array(used, int),
        edges=np.concatenate([[], *edges]),
        first_bins=np.cumsum([0, *map(len, edges)]),
        masks=np.ascontiguousarray(np.concatenate([task_masks[:0], *map(masks, edges, used)])),
        task_masks=np.ascontiguousarray(task_masks),
        leaves=np.array([[*values, *[0] * (width - len(values))] for values in leaves], np.float32),
        classes=np.array(classes, np.float32) / len(boosters),
        weights=np.tile(np.eye(len(classes[0])), (n_tasks, 1, 1)),
    )


def _splits_of(tree: Any, number: int, levels: list[Floats]) -> Iterator[tuple[int, _Split]]:
    """Yield each split with its feature.

    A node's children come after it, so one pass back finds its leaves.
    """
    nodes = tree.nodes
    fields = (
        "left",
        "right",
        "feature_idx",
        "missing_go_to_left",
        "num_threshold",
        "is_categorical",
        "bitset_idx",
    )
    bits = ((1 << np.cumsum(nodes["is_leaf"], dtype=np.int64)) >> 1).tolist()
    for node in np.flatnonzero(nodes["is_leaf"] == 0)[::-1].tolist():
        left, right, feature, missing_goes_left, threshold, is_category, bitset = nodes[list(fields)][
            node
        ].item()
        bits[node], codes = bits[left] | bits[right], None
        if is_category:
            known = levels[feature][~np.isnan(levels[feature])]
            sent_left = np.unpackbits(tree.raw_left_cat_bitsets[bitset].view(np.uint8), bitorder="little")
            codes = known[sent_left[: len(known)] == 1], known
        yield feature, _Split(number, bits[left], bits[right], bool(missing_goes_left), threshold, codes)


def _edges(splits: list[_Split]) -> Floats:
    """Return edges such that the cells of one bin go the same way at every split, as its upper edge does."""
    codes = np.unique(np.concatenate([[], *(split.levels[1] for split in splits if split.levels)]))
    thresholds = [split.threshold for split in splits if split.levels is None]
    return np.unique(np.concatenate([thresholds, codes, codes - 0.5, [np.inf, np.nan]]))
