"""From free text to numbers: counts of words and of character n-grams, and sentence embeddings."""
