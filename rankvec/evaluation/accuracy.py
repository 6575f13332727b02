"""Analogy accuracy with the rules and output format of word2vec's compute-accuracy."""

import string
from collections.abc import Iterator, Sequence

import numpy as np

from rankvec.errors import RankvecError
from rankvec.evaluation.scores import AnalogyCounts, FoldedIndex, score_sections, sum_counts
from rankvec.evaluation.sets import Section
from rankvec.io.tables import Line
from rankvec.search.analogy_solver import solve_analogies
from rankvec.vectors import Vectors

_SEMANTIC_SECTION_COUNT = 5
_ASCII_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)


def parse_questions(lines: Sequence[Line]) -> list[Section]:
    """Parses a stream of words, ignoring line breaks. `:` and a name open a section."""
    sections: list[Section] = []
    question: list[str] = []
    irregular_line = None  # a missing word shows only at the section's end, so record its probable line
    tokens = _iterate_tokens(lines)
    for line, count, word in tokens:
        if word == ":":
            if question:
                break
            sections.append(Section(next(tokens, (0, 0, ""))[2], []))
            irregular_line = None
            continue
        if not sections:
            raise RankvecError(f"line {line} of the questions: expected a section line such as ': capitals'")
        if count % 4:
            irregular_line = irregular_line or line
        question.append(word)
        if len(question) == 4:
            sections[-1].questions.append(question)
            question = []
    if question:
        raise RankvecError(f"line {irregular_line or line} of the questions: a question must have four words")
    if not any(section.questions for section in sections):
        raise RankvecError("there are no questions on standard input")
    return sections


def _iterate_tokens(lines: Sequence[Line]) -> Iterator[tuple[int, int, str]]:
    """Yields (line number, word count of that line, word), up to a line `EXIT`."""
    for line in lines:
        words = line.text.split()
        if words == ["EXIT"]:
            return
        yield from ((line.number, len(words), word) for word in words)


def compute_accuracy(vectors: Vectors, sections: Sequence[Section]) -> list[AnalogyCounts]:
    """Unlike `evaluate_sets`, accepts a question's word in another case as answer, and needs cosine > 0."""
    index = FoldedIndex(vectors.words, _convert_ascii_to_upper)
    identity_rows = np.arange(len(vectors), dtype=np.int64)
    return score_sections(
        sections, index, lambda rows: solve_analogies(vectors.search, rows, identity_rows, min_score=0)
    )


def _convert_ascii_to_upper(word: str) -> str:
    return word.upper() if word.isascii() else word.translate(_ASCII_UPPER)


def format_report_lines(section_counts: Sequence[AnalogyCounts]) -> Iterator[str]:
    total = semantic = syntactic = sum_counts("", [])
    for number, section in enumerate(section_counts):
        total = sum_counts("", [total, section])
        if number < _SEMANTIC_SECTION_COUNT:
            semantic = total
        else:
            syntactic = sum_counts("", [syntactic, section])
        denominator = section.covered or 1
        yield f"{section.name}:"
        accuracy = _format_percent(section.correct, denominator)
        yield f"ACCURACY TOP1: {accuracy}  ({section.correct} / {denominator})"
        yield (
            f"Total accuracy: {_format_accuracy(total)}   "
            f"Semantic accuracy: {_format_accuracy(semantic)}   "
            f"Syntactic accuracy: {_format_accuracy(syntactic)} "
        )
    coverage = _format_percent(total.covered, total.total)
    yield f"Questions seen / total: {total.covered} {total.total}   {coverage} "


def _format_accuracy(counts: AnalogyCounts) -> str:
    return _format_percent(counts.correct, counts.covered)


def _format_percent(part: int, total: int) -> str:
    """Computes in float32, as the C tool does, because that can change the last digit."""
    return f"{float(np.float32(part) / np.float32(total) * np.float32(100)):.2f} %" if total else "-nan %"
