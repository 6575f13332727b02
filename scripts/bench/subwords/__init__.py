"""The `subwords` suite: rankvec with and without n-grams, beside fastText."""
