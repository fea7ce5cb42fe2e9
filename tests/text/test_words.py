"""Terms and their counts, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from mtbayes.text.words import Vocabulary, character_ngrams, tokens, tokens_and_pairs, words

TEXTS = ["The cat saw the other cat", "", "a dog", "Dogs and CATS and a dog"]
NEW = ["the zebra saw a dog saw a dog", "unknown", ""]


@pytest.mark.parametrize(("analyzer", "lengths"), [(words, (1, 1)), (tokens_and_pairs, (1, 2))])
def test_counts_are_those_of_scikit_learn(analyzer, lengths):
    vocabulary = Vocabulary.learn(TEXTS, analyzer)
    theirs = CountVectorizer(token_pattern=r"\w+", ngram_range=lengths).fit(TEXTS)
    assert sorted(vocabulary.terms) == sorted(theirs.vocabulary_)
    order = [theirs.vocabulary_[term] for term in vocabulary.terms]
    expected = theirs.transform(TEXTS + NEW).toarray()[:, order]
    np.testing.assert_array_equal(vocabulary.counts(TEXTS + NEW, analyzer).toarray(), expected)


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
