"""Trains a model on a dataset. kernels/ holds the inner loops."""
