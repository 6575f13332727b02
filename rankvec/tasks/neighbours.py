"""A table of each word's nearest neighbours."""

import io
import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import batched, compress, islice
from typing import BinaryIO

from rankvec.errors import RankvecError, SettingError
from rankvec.io.inputs import open_input
from rankvec.model import Model
from rankvec.tasks.query_formatting import split_query
from rankvec.vectors import END_OF_LINE, Neighbours, Vectors

logger = logging.getLogger(__name__)
_WORDS_PER_BLOCK = 1024  # bounds the memory of composed vectors
_CELL_ESCAPES = str.maketrans({"\t": "\\t", "\r": "\\r", "\n": "\\n"})


def read_words(path: str) -> list[str]:
    """Returns the whitespace-separated words of a UTF-8 file, or of standard input for `-`."""
    with open_input(path) as stream:
        lines = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape")
        return [word for line in lines for word in split_query(line)]


def write_neighbours(
    stream: BinaryIO,
    vectors: Vectors,
    words: Sequence[str] | None,
    top: int,
    spreadsheet: bool,
    min_count: int | None = None,
    on_progress: Callable[[int, int], object] = lambda completed_count, total_count: None,
) -> None:
    """Writes `word, neighbour, cosine` lines as TSV, for `words` or else for all but `</s>`.

    With `min_count`, a rarer word is never a neighbour, and is listed only if it is among `words`.
    """
    candidates = vectors if min_count is None else _select_frequent_words(vectors, min_count)
    query_words = (
        [word for word in candidates if word != END_OF_LINE]
        if words is None
        else _resolve_known_words(words, vectors)
    )
    format_cell = get_cell_formatter(spreadsheet)
    results = _iterate_neighbours(vectors, candidates, query_words, top)
    for count, (word, neighbours) in enumerate(zip(query_words, results, strict=True), 1):
        if count % _WORDS_PER_BLOCK == 0:
            on_progress(count, len(query_words))
        word_cell = format_cell(word)
        lines = [f"{word_cell}\t{format_cell(neighbour)}\t{cosine:f}\n" for neighbour, cosine in neighbours]
        stream.write("".join(lines).encode(errors="surrogateescape"))


def get_cell_formatter(spreadsheet: bool) -> Callable[[str], str]:
    return _format_spreadsheet_cell if spreadsheet else _format_plain_cell


def _select_frequent_words(vectors: Vectors, min_count: int) -> Vectors:
    if not isinstance(vectors, Model) or vectors.counts is None:
        raise SettingError(
            "-min-count needs the words' counts, which only a file from -save-model has; "
            "convert keeps them with -keep-outputs 1"
        )
    is_frequent = vectors.counts >= min_count
    words = list(compress(vectors.words, is_frequent))
    if words in ([], [END_OF_LINE]):
        raise RankvecError(
            f"no word reaches -min-count {min_count}; the highest count is {vectors.counts[1:].max()}"
        )
    return Vectors(words, vectors.matrix[is_frequent])


def _iterate_neighbours(
    vectors: Vectors, candidates: Vectors, words: Sequence[str], top: int
) -> Iterator[Neighbours]:
    """A word that is not among the `candidates` is searched by its vector in `vectors`."""
    if candidates is vectors:
        return vectors.most_similar_batch(words, top)
    terms = (vectors[word] if (row := candidates.find_row(word)) is None else row for word in words)
    excluded_rows = [] if (row_index := candidates.find_row(END_OF_LINE)) is None else [row_index]
    results = candidates.search.find_nearest((([term], []) for term in terms), top, excluded_rows)
    return ([(candidates.words[row], cosine) for row, cosine in pairs] for pairs in results)


def _resolve_known_words(words: Sequence[str], vectors: Vectors) -> list[str]:
    """Returns the `words` that have a vector. An id becomes its token, like the neighbours in the table."""
    known: list[str] = []
    unknown: dict[str, None] = {}
    for block in batched(words, _WORDS_PER_BLOCK, strict=False):
        for word, term in zip(block, vectors.find_terms(block), strict=True):
            if term is None:
                unknown[word] = None
            else:
                known.append(vectors.words[term] if isinstance(term, int) else word)
    if unknown:
        examples = ", ".join(repr(word[:40]) for word in islice(unknown, 5))
        if len(unknown) > 5:
            examples += f" and {len(unknown) - 5} more"
        if not known:
            raise RankvecError(f"none of the words is in the vocabulary: {examples}")
        logger.warning("skipped, as not in the vocabulary: %s", examples)
    return known


def _format_plain_cell(word: str) -> str:
    return word if word.isprintable() else word.translate(_CELL_ESCAPES)


def _format_spreadsheet_cell(word: str) -> str:
    """Prefixes `'` to a word that a spreadsheet would evaluate as a formula or parse as quoted."""
    return "'" * word.startswith(("=", "+", "-", "@", '"', "'")) + _format_plain_cell(word)
