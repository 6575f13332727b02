"""Words with shared morphemes in several scripts, and vectors that depend on those morphemes."""

import numpy as np

from rankvec import Vectors
from rankvec.subwords.fit import fit_subwords

STEMS = ["walk", "talk", "jump", "aaaa", "étoil", "한국어", "대학교", "книг", "😀😀😀", "x<y>"]
SUFFIXES = ["", "s", "ed", "ing", "에서"]
WORDS = ["</s>", "a", *(stem + suffix for stem in STEMS for suffix in SUFFIXES)]
UNKNOWN_WORDS = ["walker", "rejumped", "aaaaaaaa", "étoilée", "한국어로", "книгами", "😀😀😀😀"]


def create_vectors(size=8):
    rng = np.random.default_rng(0)
    sums = rng.normal(size=(len(STEMS), 1, size)) + 0.5 * rng.normal(size=(len(SUFFIXES), size))
    matrix = np.vstack([rng.normal(size=(2, size)), sums.reshape(-1, size)])
    return Vectors(WORDS, (matrix + 0.2 * rng.normal(size=matrix.shape)).astype(np.float32))


def create_subword_vectors(min_length=3, max_length=6, bucket_count=20_000):
    matrix = create_vectors().matrix
    lengths = {"min_length": min_length, "max_length": max_length}
    table = fit_subwords(WORDS, matrix, None, **lengths, bucket_count=bucket_count, thread_count=1)
    return Vectors(WORDS, matrix, table)
