"""A fast trainer of word and item vectors."""

import logging

from rankvec.errors import RankvecError, SettingError
from rankvec.version import __version__
lazy from rankvec.api import UnsavedCheckpointError, evaluate, load, train
lazy from rankvec.corpus.builders.documents import tokenize_documents
lazy from rankvec.corpus.builders.sequences import read_sequences
lazy from rankvec.corpus.builders.walks import generate_walks
lazy from rankvec.formats.epoch_log import Epoch
lazy from rankvec.model import Model
lazy from rankvec.tasks.alignment import align_vectors
lazy from rankvec.vectors import UnknownWordError, Vectors
lazy from rankvec.workflows.comparison import compare_corpora
lazy from rankvec.workflows.tuning import tune_settings

__all__ = [
    "Epoch",
    "Model",
    "RankvecError",
    "SettingError",
    "UnknownWordError",
    "UnsavedCheckpointError",
    "Vectors",
    "__version__",
    "align_vectors",
    "compare_corpora",
    "evaluate",
    "generate_walks",
    "load",
    "read_sequences",
    "tokenize_documents",
    "train",
    "tune_settings",
]

# Warnings go to this logger; only the command line prints them.
logging.getLogger(__name__).addHandler(logging.NullHandler())
