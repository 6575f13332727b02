"""The `graphs` suite: from an edge list to node vectors, beside PecanPy."""
