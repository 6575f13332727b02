"""Configures NumPy's BLAS library for the commands that have -threads."""

import os


def limit_blas_threads() -> None:
    """Must precede NumPy's import. Its BLAS threads ignore -threads, and are slow on a busy machine."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
