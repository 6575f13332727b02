"""Suggests vocabulary words whose spelling is similar to that of an unknown word."""

from collections.abc import Iterable
from difflib import SequenceMatcher

from rankvec.display import escape_unprintable
from rankvec.vectors import END_OF_LINE

_MIN_SIMILARITY = 0.65  # accepts a three-letter word with one wrong letter
_MAX_SUGGESTIONS = 5
_MAX_WORD_LENGTH = 100  # the cost of a comparison is quadratic in the length


def find_similar_spellings(word: str, vocabulary: Iterable[str]) -> list[str]:
    """Returns the spellings closest to `word`, ignoring case. Ties keep the order of `vocabulary`."""
    if len(word) > _MAX_WORD_LENGTH:
        return []
    query = word.lower()
    letters, lengths = set(query), range(len(word) - 2, len(word) + 3)
    matcher = SequenceMatcher(b=query)

    def compute_similarity(candidate: str) -> float:
        matcher.set_seq1(candidate.lower())
        return matcher.ratio()

    # These two filters are many times cheaper than those of difflib, and leave few words to compare.
    candidates = [
        other for other in vocabulary if len(other) in lengths and len(letters ^ set(other.lower())) <= 2
    ]
    scores = {other: compute_similarity(other) for other in candidates if other != END_OF_LINE}
    matches = [other for other, score in scores.items() if score >= _MIN_SIMILARITY]
    # Anagrams rank first, because difflib counts a transposition, the most common typo, as two edits.
    matches.sort(key=lambda other: (sorted(other.lower()) != sorted(query), -scores[other]))
    return matches[:_MAX_SUGGESTIONS]


def format_spelling_hint(word: str, vocabulary: Iterable[str]) -> str:
    """Returns a question that lists the spellings similar to `word`, or an empty string if there are none."""
    spellings = find_similar_spellings(word, vocabulary)
    return f"Did you mean {', '.join(map(escape_unprintable, spellings))}?" if spellings else ""
