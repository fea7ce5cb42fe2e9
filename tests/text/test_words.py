"""Terms and their counts, against scikit-learn's."""

from collections import Counter

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from mtbayes.text.ngrams import NgramIndex, commonest_ngrams
from mtbayes.text.words import Vocabulary, tokens, with_pairs

TEXTS = ["The cat saw the other cat", "", "a dog", "Dogs and CATS and a dog"]
NEW = ["the zebra saw a dog saw a dog", "unknown", ""]


def test_counts_are_those_of_scikit_learn():
    vocabulary, theirs = Vocabulary.learn(TEXTS), CountVectorizer(token_pattern=r"\w+").fit(TEXTS)
    assert sorted(vocabulary.terms) == sorted(theirs.vocabulary_)
    order = [theirs.vocabulary_[term] for term in vocabulary.terms]
    expected = theirs.transform(TEXTS + NEW).toarray()[:, order]
    np.testing.assert_array_equal(vocabulary.counts(TEXTS + NEW).toarray(), expected)


def test_pairs_are_those_of_scikit_learn():
    theirs = CountVectorizer(token_pattern=r"\w+", ngram_range=(1, 2)).build_analyzer()
    assert with_pairs(tokens(TEXTS[0])) == theirs(TEXTS[0])


def test_character_ngrams_are_those_of_scikit_learn():
    theirs = CountVectorizer(analyzer="char_wb", ngram_range=(3, 5)).build_analyzer()
    rng = np.random.default_rng(0)
    drawn = ["".join(rng.choice(list("abcé很👍\0"), rng.integers(1, 9))) for _ in range(12_000)]
    drawn = [token if "\0" not in token else "\0" for token in drawn]
    counts = Counter(theirs(" ".join(drawn[:300])))
    assert sorted(commonest_ngrams(Counter(drawn[:300]), 10**6)) == sorted(counts)
    known = commonest_ngrams(Counter(drawn[:300]), 200)
    assert [counts[ngram] for ngram in known] == [n for _, n in counts.most_common(200)]

    blocks = NgramIndex(known).find(drawn)
    found = Counter((at, known[ngram]) for block in blocks for at, ngram in zip(*block, strict=True))
    kept = set(known)
    assert found == Counter(
        (at, one) for at, token in enumerate(drawn) for one in theirs(token) if one in kept
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Caf\u00e9, CAFE\u0301!", ["café", ",", "café", "!"]),
        ("很好ok 👍", ["很", "好", "ok", "👍"]),
        ("हिंदी भाषा", ["हिंदी", "भाषा"]),
    ],
)
def test_tokens_in_other_scripts(text, expected):
    assert tokens(text) == expected
