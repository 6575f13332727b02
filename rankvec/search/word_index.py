"""Finds the row of a word, or of an id for which `sequences`, `walks` or `embed` wrote an escaped token."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from rankvec.errors import RankvecError
from rankvec.search.cosine import NO_ROW
lazy from rankvec.formats.token_escapes import escape_token

END_OF_LINE = "</s>"
# The first lookups search the list of words: building `word_to_row` costs about 30 complete searches.
_MAX_LINEAR_SEARCHES = 8


class WordIndex:
    """The lookup that `Vectors` shares with its embedder and recommender.

    A reference from those back to `Vectors` would be a cycle, which delays the release of the matrices.
    """

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self._linear_search_count = 0

    @cached_property
    def word_to_row(self) -> dict[str, int]:
        """In row order. A repeated word has its first row."""
        word_count = len(self.words)
        rows = dict(zip(self.words, range(word_count), strict=True))
        if len(rows) < word_count:
            rows.update(zip(reversed(self.words), reversed(range(word_count)), strict=True))
        return rows

    def find_row(self, word: str) -> int | None:
        """Returns the row of `word`, or else of its escaped token. END_OF_LINE is never escaped."""
        row = self._find_exact_row(word)
        if row is None and word != END_OF_LINE and self._has_escapes:
            with suppress(RankvecError):  # an empty or oversized id has no token
                if (token := escape_token(word)) != word:
                    return self._find_exact_row(token)
        return row

    def find_rows(self, words: Sequence[str]) -> NDArray[np.int64]:
        """Returns `find_row` for each of `words`, with NO_ROW for None. It is faster than a loop."""
        rows = np.fromiter(map(self.word_to_row.get, words, repeat(NO_ROW)), np.int64, len(words))
        if self._has_escapes:
            for index in np.flatnonzero(rows == NO_ROW).tolist():
                rows[index] = NO_ROW if (row := self.find_row(words[index])) is None else row
        return rows

    @cached_property
    def _has_escapes(self) -> bool:
        return any("␣" in word or "␛" in word for word in self.words)

    def _find_exact_row(self, word: str) -> int | None:
        if self._linear_search_count >= _MAX_LINEAR_SEARCHES:
            return self.word_to_row.get(word)
        self._linear_search_count += 1
        try:
            return self.words.index(word)
        except ValueError:
            return None
