"""Scores vectors on analogy and similarity sets."""
