"""Exact search by cosine on arrays of vectors. Queries and results are row indices."""
