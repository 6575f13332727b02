"""Trains with counts and offsets beyond the range of 32-bit integers, and checks the results.

`tokens` streams 2.3 billion tokens from a generator, and needs 3 GB of disk.
`matrix` trains two matrices of 2.2 billion floats, and needs 19 GB of memory, plus 9 GB of memory or disk.
"""

import resource
import time
from collections.abc import Callable
from itertools import batched, chain, repeat
from pathlib import Path

lazy import numpy as np

from bench import BenchError
from bench.markdown import format_table_header, format_table_row
from bench.process import call_in_subprocess, get_peak_mb
from bench.suites import SuiteOptions
lazy from rankvec import Vectors, train

INT32_LIMIT = 2**31
QUICK_DIVISOR = 1000  # --quick divides the limit and the filler's size by this
TOPIC_COUNT = 10
TOPIC_WORDS = [f"topic{number}" for number in range(100)]  # a word's topic is its last digit
MIN_PURITY = 0.9

type Checks = dict[str, bool]  # each check's description, and whether it passed


def run_beyond_32_bits_suite(options: SuiteOptions) -> None:
    trials = options.select_rows({"tokens": _check_token_counts, "matrix": _check_large_matrix})
    divisor = QUICK_DIVISOR if options.quick else 1
    if options.quick:
        print(f"Quick mode: the limit is {INT32_LIMIT // divisor:,}, so no value exceeds 32 bits.\n")
    print(format_table_header(["Trial", "Check", "Result", "Seconds", "Peak MB"], 3), flush=True)
    failure_count = 0
    for name, trial in trials.items():
        with options.workspace.create_temporary_directory() as directory:
            arguments = trial, directory, divisor, options.thread_count
            checks, seconds, peak_mb = call_in_subprocess(_measure_trial, *arguments)
        for description, passed in checks.items():
            cells = [name, description, "passed" if passed else "FAILED", f"{seconds:.0f}", f"{peak_mb:,.0f}"]
            print(format_table_row(cells), flush=True)
            failure_count += not passed
    if failure_count:
        raise BenchError(f"{failure_count} of the checks of beyond-32-bits failed")


def _measure_trial(trial: Callable[..., Checks], *arguments: object) -> tuple[Checks, float, float]:
    start_time = time.perf_counter()
    checks = trial(*arguments)
    return checks, time.perf_counter() - start_time, get_peak_mb(resource.getrusage(resource.RUSAGE_SELF))


def _generate_topic_lines(line_count: int) -> list[list[str]]:
    """Returns lines of ten words of one topic."""
    rng = np.random.default_rng(1)
    topics = rng.integers(TOPIC_COUNT, size=(line_count, 1))
    indices = rng.integers(len(TOPIC_WORDS) // TOPIC_COUNT, size=(line_count, 10)) * TOPIC_COUNT + topics
    return [[TOPIC_WORDS[index] for index in line] for line in indices.tolist()]


def _check_purity(vectors: Vectors) -> Checks:
    """Purity is the fraction of the topic words whose nearest topic word has the same topic."""
    rows = np.array([vectors[word] for word in TOPIC_WORDS])
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    nearest = (rows @ rows.T - 2 * np.eye(len(rows))).argmax(axis=1)
    purity = float((nearest % TOPIC_COUNT == np.arange(len(rows)) % TOPIC_COUNT).mean())
    return {f"the topic words have a purity of {purity:.0%}": purity > MIN_PURITY}


def _check_token_counts(_directory: Path, divisor: int, thread_count: int) -> Checks:
    """One word occurs over 2³¹ times. The topic words follow it, at offsets over 2 GiB in the token cache."""
    filler_line, filler_line_count = ["a"] * 990 + list("bcdefghijk"), 2_300_000 // divisor
    topic_lines = _generate_topic_lines(max(200_000 // divisor, 20_000))
    lines = chain(repeat(filler_line, filler_line_count), topic_lines)
    model = train(lines, size=16, iter=1, sample=1e-6 * divisor, threads=thread_count)
    counts = dict(zip(model.words, model.counts.tolist(), strict=True))
    token_count = sum(counts.values()) - counts["</s>"]
    expected_token_count = filler_line_count * len(filler_line) + sum(map(len, topic_lines))
    return {
        f"{token_count:,} tokens are counted": token_count == expected_token_count,
        f"one word occurs {counts['a']:,} times": counts["a"]
        == filler_line_count * 990
        > INT32_LIMIT // divisor,
        **_check_purity(model),
    }


def _check_large_matrix(directory: Path, divisor: int, thread_count: int) -> Checks:
    """A vocabulary file keeps its order among equal counts, so the topic words get the last rows."""
    size = 1024
    filler_words = [f"filler{number}" for number in range(2_150_000 // divisor)]
    path = directory / "vocabulary.txt"
    path.write_text("".join(f"{word} 5\n" for word in filler_words + TOPIC_WORDS))
    lines = chain(_generate_topic_lines(20_000), map(list, batched(filler_words, 10, strict=True)))
    vectors = train(lines, size=size, iter=1, sample=0, threads=thread_count, read_vocab=path)
    offset = min(map(vectors.words.index, TOPIC_WORDS)) * size
    neighbours = [word for word, _ in vectors.most_similar("topic7", top=5)]
    has_same_topic = set(neighbours) <= set(TOPIC_WORDS[7::TOPIC_COUNT])
    return {
        f"the topic words begin at float {offset:,} of {vectors.matrix.size:,}": offset
        > INT32_LIMIT // divisor,
        f"the nearest of all rows to topic7 are {', '.join(neighbours)}": has_same_topic,
        **_check_purity(vectors),
    }
