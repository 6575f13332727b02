"""Character n-grams: their hashes, the table of their vectors, and its fit to word vectors."""
