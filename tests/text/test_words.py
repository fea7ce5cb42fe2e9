"""Terms and their counts, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from mtbayes.text.words import Vocabulary, character_ngrams, tokens, with_pairs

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
    assert sorted(character_ngrams("banana")) == sorted(theirs("banana"))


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
