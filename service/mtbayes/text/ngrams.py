"""Character n-grams: the runs of three to five characters of a token, with a space at each end of it.

There are many to a token, so they are cut and looked up as 64-bit hashes in arrays, and never as strings.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from mtbayes.arrays import Ints
from mtbayes.progress import checkpoint

_SHORTEST, _LONGEST = 3, 5
_LONGEST_TOKEN = 40  # characters; the rest of a longer one, such as a hash, gives no n-grams
_TOKENS_AT_ONCE = 10_000
_SPACE = ord(" ")
_FACTORS = np.array(
    [0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0xD6E8FEB86659FD93, 0xC2B2AE3D27D4EB4F],
    np.uint64,
)
_IN_NGRAM = np.arange(_LONGEST) < np.arange(_SHORTEST, _LONGEST + 1)[:, None]  # a row for each length
_FACTORS_BY_LENGTH = (_FACTORS * _IN_NGRAM).T


class NgramIndex:
    """Finds known n-grams in tokens."""

    def __init__(self, ngrams: Sequence[str]) -> None:
        hashes = np.array(ngrams, f"U{_LONGEST}").view(np.uint32).reshape(-1, _LONGEST) @ _FACTORS
        self._positions = np.argsort(hashes)
        self._hashes = np.append(hashes[self._positions], ~np.uint64(0))  # so that every search ends on one

    def find(self, tokens: Sequence[str]) -> Iterator[tuple[Ints, Ints]]:
        """Yield, in blocks, the position of the token and that of the n-gram for each one found."""
        for start in range(0, len(tokens), _TOKENS_AT_ONCE):
            checkpoint()
            windows, owners = _windows(tokens[start : start + _TOKENS_AT_ONCE])
            hashes = (windows @ _FACTORS_BY_LENGTH).ravel()
            order = hashes.argsort()  # a search in order is several times faster
            hashes = hashes[order]
            places = self._hashes.searchsorted(hashes)
            found = self._hashes[places] == hashes
            yield start + owners[order[found] // len(_IN_NGRAM)], self._positions[places[found]]


def commonest_ngrams(frequencies: Mapping[str, int], at_most: int) -> list[str]:
    """Return the n-grams that occur most, given how often each token does. Earlier tokens win a tie."""
    if not frequencies:
        return []
    windows, owners = _windows(list(frequencies))
    is_space = windows == _SPACE
    is_in_one_token = ~np.logical_or.accumulate(is_space[:, :-1] & is_space[:, 1:], axis=1)
    starts, lengths = np.nonzero(is_in_one_token[:, _SHORTEST - 2 :])
    hashes = (windows @ _FACTORS_BY_LENGTH)[starts, lengths]
    checkpoint()
    order = hashes.argsort()
    hashes = hashes[order]
    groups = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
    counts = np.add.reduceat(np.array(list(frequencies.values()))[owners[starts[order]]], groups)
    firsts = np.minimum.reduceat(order, groups)
    kept = firsts[np.argsort(firsts - counts * len(order))[:at_most]]
    ngrams: list[str] = (
        (windows[starts[kept]] * _IN_NGRAM[lengths[kept]]).view(f"U{_LONGEST}").ravel().tolist()
    )
    return ngrams


def _windows(tokens: Sequence[str]) -> tuple[NDArray[np.uint32], Ints]:
    """Lay the tokens end to end, and return the five characters from each place, and the token there.

    Two spaces part the tokens, so what spans two of them is no n-gram.
    """
    cut = [token[:_LONGEST_TOKEN] for token in tokens]
    text = f" {'  '.join(cut)}{' ' * _LONGEST}".encode("utf-32-le", "surrogatepass")
    owners = np.arange(len(cut)).repeat([len(token) + 2 for token in cut])
    return np.ndarray((len(owners), _LONGEST), np.uint32, text, strides=(4, 4)), owners
