"""Exports vectors as a fastText model."""

from typing import BinaryIO

import numpy as np

from rankvec.formats.fasttext_file import NgramParameters, write_fasttext_file
from rankvec.model import Model
from rankvec.subwords.fasttext_rows import iterate_input_blocks
from rankvec.vectors import Vectors


def export_fasttext(stream: BinaryIO, vectors: Vectors) -> None:
    """Without counts, the words get descending ones, so that sorting by count preserves their order."""
    counts = vectors.counts if isinstance(vectors, Model) else None
    if counts is None:
        counts = np.arange(len(vectors), 0, -1)
    ngrams = NgramParameters()
    if (table := vectors.subwords) is not None:
        ngrams = NgramParameters(table.min_length, table.max_length, table.bucket_count)
    blocks = iterate_input_blocks(vectors.words, vectors.matrix, table)
    write_fasttext_file(stream, vectors.words, counts, vectors.matrix.shape[1], ngrams, blocks)
