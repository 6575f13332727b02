"""Usage: WORD_COUNT THREAD_COUNT. Prints the seconds of the n-gram fit on generated words."""

import sys

import numpy as np

from bench.timing import print_elapsed_seconds
from rankvec.rows import iterate_row_blocks
from rankvec.subwords.fit import fit_subwords

VECTOR_SIZE = 300
WORDS_PER_STEM = 10
AFFIX_COUNT = 60
SYLLABLES = [
    onset + vowel + coda
    for onset in "bcdfghklmnprstvz"
    for vowel in "aeiou"
    for coda in ("", "l", "n", "r", "s")
]


def generate_morphemes(rng: np.random.Generator, count: int, syllable_count: int) -> list[str]:
    return ["".join(syllables) for syllables in rng.choice(SYLLABLES, (count, syllable_count)).tolist()]


def generate_vectors(word_count: int) -> tuple[list[str], np.ndarray]:
    """Each word is a prefix, a stem and a suffix. Its vector is the sum of theirs, plus noise."""
    rng = np.random.default_rng(1)
    prefixes, suffixes = (["", *generate_morphemes(rng, AFFIX_COUNT, 1)] for _ in range(2))
    morpheme_lists = [prefixes, generate_morphemes(rng, word_count // WORDS_PER_STEM, 2), suffixes]
    word_to_indices: dict[str, list[int]] = {}
    while len(word_to_indices) < word_count:
        shape = (word_count - len(word_to_indices), len(morpheme_lists))
        for indices in rng.integers(0, list(map(len, morpheme_lists)), shape).tolist():
            word_to_indices["".join(map(list.__getitem__, morpheme_lists, indices, strict=True))] = indices
    morpheme_indices = np.array(list(word_to_indices.values()))
    matrix = rng.standard_normal((word_count, VECTOR_SIZE), np.float32)
    for morphemes, indices in zip(morpheme_lists, morpheme_indices.T, strict=True):
        morpheme_vectors = rng.standard_normal((len(morphemes), VECTOR_SIZE), np.float32)
        for block in iterate_row_blocks(matrix):
            matrix[block] += morpheme_vectors[indices[block]]
    return list(word_to_indices), matrix


def time_fit(word_count: int, thread_count: int) -> None:
    words, matrix = generate_vectors(word_count)
    counts = 5 * word_count // np.arange(1, word_count + 1)  # Zipf's law, down to the default -min-count
    with print_elapsed_seconds():
        fit_subwords(
            words,
            matrix,
            counts,
            min_length=None,
            max_length=None,
            bucket_count=None,
            thread_count=thread_count,
        )


if __name__ == "__main__":
    time_fit(*map(int, sys.argv[1:]))
