"""Runs `rankvec compare` on parts of one corpus: with planted changes, and in several ways without any."""

import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate, batched, chain, pairwise
from pathlib import Path

from bench import BenchError
from bench.corpora import MILLION, open_corpus, prepare_corpus
from bench.flags import format_arguments
from bench.markdown import format_table_header, format_table_row
from bench.process import run_command
from bench.suites import SuiteOptions

type Lines = list[list[bytes]]
COUNT_BOUNDS = [0, 30, 100, 300, 1000, float("inf")]  # of the smaller of a word's two counts
TOP_RANK = 50
PLANTED_PAIR_COUNT = 6  # of each kind
PLANTED_COUNTS = range(200, 5000)  # in each corpus
EXCHANGED_FRACTIONS = {"A new meaning": 1.0, "A second meaning": 0.5}
THINNED_WORD_FRACTION, THINNED_TOKEN_FRACTION, MIN_THINNED_COUNT = 0.1, 0.2, 100
QUICK_FLAGS = ["-size", "16", "-resamples", "3", "-iter", "2"]


@dataclass(frozen=True)
class CorpusPair:
    a: Lines
    b: Lines
    planted_kinds: dict[bytes, str] = field(default_factory=dict)
    scored_words: set[bytes] | None = None  # None is all words


def run_changes_suite(options: SuiteOptions) -> None:
    cases = options.select_rows(CASES)
    lines = _generate_lines() if options.quick else _read_lines(options)
    flags = format_arguments(options.get_run_flags()) + (QUICK_FLAGS if options.quick else [])
    count_titles = [f"Count from {bound}" for bound in COUNT_BOUNDS[:-1]]
    print(format_table_header(["Corpora", "Million tokens", "Seconds", *count_titles]))
    planted_summaries = []
    for name, create_pair in cases.items():
        pair = create_pair(lines)
        with options.workspace.create_temporary_directory() as directory:
            _write_lines(directory / "a", pair.a)
            _write_lines(directory / "b", pair.b)
            result = run_command(["rankvec", "compare", "a", "b", *flags], directory)
        header, *cells = (line.split("\t") for line in result.stdout.removesuffix("\n").split("\n"))
        rows = [dict(zip(header, row_cells, strict=True)) for row_cells in cells]
        sizes = " + ".join(f"{sum(map(len, part)) / MILLION:.1f}" for part in (pair.a, pair.b))
        seconds = f"{result.seconds:.1f}"
        print(format_table_row([name, sizes, seconds, *_format_false_reports(rows, pair)]), flush=True)
        planted_summaries += _summarize_planted_changes(rows, pair)
    print(
        "\nThe counted words have no planted change, but are reported as changed.",
        *planted_summaries,
        sep="\n",
    )


def _format_false_reports(rows: list[dict[str, str]], pair: CorpusPair) -> list[str]:
    reports = [
        (min(int(row["count_a"]), int(row["count_b"])), int(row["changed"]))
        for row in rows
        if (word := row["word"].encode()) not in pair.planted_kinds
        and (pair.scored_words is None or word in pair.scored_words)
    ]
    groups = (
        [flag for count, flag in reports if low <= count < high] for low, high in pairwise(COUNT_BOUNDS)
    )
    return [f"{sum(group)} of {len(group)}" for group in groups]


def _summarize_planted_changes(rows: list[dict[str, str]], pair: CorpusPair) -> list[str]:
    summaries = []
    for kind, planted_count in Counter(pair.planted_kinds.values()).items():
        ranks = [
            rank for rank, row in enumerate(rows, 1) if pair.planted_kinds.get(row["word"].encode()) == kind
        ]
        summaries.append(
            f"{kind}: of {planted_count} planted words, {sum(rank <= TOP_RANK for rank in ranks)} are in the "
            f"top {TOP_RANK} and {sum(int(rows[rank - 1]['changed']) for rank in ranks)} are reported; "
            f"ranks {', '.join(map(str, ranks))}."
        )
    return summaries


def _read_lines(options: SuiteOptions) -> Lines:
    """Equal tokens share one object. Long lines are divided, so that a corpus of one line can be split."""
    tokens: dict[bytes, bytes] = {}
    with open_corpus(options.corpus_path or prepare_corpus(options.workspace, "main")) as stream:
        parts = (part for line in stream for part in batched(line.split(), 1000, strict=False))
        return [[tokens.setdefault(token, token) for token in part] for part in parts]


def _generate_lines() -> Lines:
    """Each line has words of one of ten topics."""
    rng = random.Random(1)
    topics = [[b"t%dw%d" % (topic, word) for word in range(10)] for topic in range(10)]
    return [rng.choices(rng.choice(topics), k=10) for _ in range(6000)]


def _write_lines(path: Path, lines: Lines) -> None:
    with path.open("wb") as stream:
        stream.writelines(b" ".join(line) + b"\n" for line in lines)


def _split_lines(lines: Lines, million_tokens_a: float, million_tokens_b: float) -> CorpusPair:
    """Returns two consecutive parts. If `lines` are too few, both sizes shrink by the same factor."""
    offsets = [0, *accumulate(map(len, lines))]
    unit = min(MILLION, offsets[-1] / (million_tokens_a + million_tokens_b))
    middle, end = (
        bisect_left(offsets, unit * size) for size in accumulate([million_tokens_a, million_tokens_b])
    )
    return CorpusPair(lines[:middle], lines[middle:end])


def _plant_changes(lines: Lines) -> CorpusPair:
    """In the second half, pairs of words with similar counts exchange all or half of their occurrences."""
    rng, halves = random.Random(1), _split_lines(lines, 1000, 1000)
    counts_a, counts_b = (Counter(chain.from_iterable(part)) for part in (halves.a, halves.b))
    candidates = [
        word for word in counts_a if counts_a[word] in PLANTED_COUNTS and counts_b[word] in PLANTED_COUNTS
    ]
    kinds = list(EXCHANGED_FRACTIONS) * PLANTED_PAIR_COUNT
    if len(candidates) < 2 * len(kinds):
        raise BenchError(f"only {len(candidates)} words are frequent enough for planted changes")
    words = sorted(rng.sample(candidates, 2 * len(kinds)), key=counts_b.__getitem__)
    partners = {word: words[index ^ 1] for index, word in enumerate(words)}
    planted_kinds = {word: kinds[index // 2] for index, word in enumerate(words)}

    def exchange_word(word: bytes) -> bytes:
        is_exchanged = word in partners and rng.random() < EXCHANGED_FRACTIONS[planted_kinds[word]]
        return partners[word] if is_exchanged else word

    return CorpusPair(halves.a, [list(map(exchange_word, line)) for line in halves.b], planted_kinds)


def _alternate_lines(lines: Lines) -> CorpusPair:
    selected_lines = _split_lines(lines, 4, 0).a
    return CorpusPair(selected_lines[::2], selected_lines[1::2])


def _join_lines(lines: Lines) -> CorpusPair:
    pair = _split_lines(lines[::-1], 2, 2)
    return CorpusPair(*([list(chain.from_iterable(part))] for part in (pair.a, pair.b)))


def _thin_words(lines: Lines) -> CorpusPair:
    """Some words lose most of their occurrences in the second corpus. Only those words are scored."""
    rng, pair = random.Random(1), _split_lines(lines, 3, 3)
    counts = Counter(chain.from_iterable(pair.b))
    words = {
        word
        for word, count in counts.items()
        if count >= MIN_THINNED_COUNT and rng.random() < THINNED_WORD_FRACTION
    }
    thinned_lines = [
        [word for word in line if word not in words or rng.random() < THINNED_TOKEN_FRACTION]
        for line in pair.b
    ]
    return CorpusPair(pair.a, thinned_lines, scored_words=words)


CASES: dict[str, Callable[[Lines], CorpusPair]] = {
    "Halves with planted changes": _plant_changes,
    "Consecutive parts": lambda lines: _split_lines(lines, 5, 5),
    "Alternate lines": _alternate_lines,
    "One line each": _join_lines,
    "Unequal sizes": lambda lines: _split_lines(lines, 1, 10),
    "Small parts": lambda lines: _split_lines(lines, 0.2, 0.2),
    "Words with a fifth of their count": _thin_words,
}
