"""The jobs' input files. Each is written when a job first names it, and is kept for later runs."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

lazy import numpy as np

from bench.graphs.data import write_edges
from bench.process import run_command
from bench.studies.builders import write_events
from bench.workspace import Workspace
lazy from rankvec import Vectors, load

VECTOR_SIZE = 300
QUERY_COUNT = 1000
QUERY_WORDS = ["one", "two", "three"]
COMPARED_FRACTION = 0.78  # of corpus.txt: 5M tokens at the usual size, so the two corpora overlap
EDGES_PER_NODE = 10
EVENTS_PER_ITEM = 100
PUNCTUATION = b",,,,....;:)'"
PUNCTUATED_FRACTION, CAPITALIZED_FRACTION = 0.12, 0.15  # of the words of raw.txt


class InputSize(NamedTuple):
    corpus_fraction: float
    row_count: int
    event_count: int
    node_count: int


INPUT_SIZES = {
    "Tiny": InputSize(0.001, 1000, 2000, 100),
    "Usual": InputSize(0.1, 50_000, 1_000_000, 20_000),
    "Ten times": InputSize(1, 500_000, 10_000_000, 200_000),
}
QUICK_INPUT_SIZES = {"Quick": INPUT_SIZES["Tiny"]._replace(corpus_fraction=1)}


@dataclass(frozen=True)
class Inputs:
    """The files of one size, in the work directory of `workspace`."""

    workspace: Workspace
    corpus_path: Path
    size: InputSize

    @property
    def directory(self) -> Path:
        return self.workspace.work_directory

    def prepare_files(self, program: str) -> None:
        """Writes the missing files whose names occur in `program`, a command line or Python source."""
        for name in re.findall(r"[\w.-]+", program):
            if name in WRITERS:
                self.get_path(name)

    def get_path(self, name: str) -> Path:
        return self.directory / self.workspace.ensure_file(name, _write_file, name, self)


def _write_file(path: Path, name: str, inputs: Inputs) -> None:
    """Runs in a subprocess, which receives the `name`, because a lambda cannot be pickled."""
    WRITERS[name](path, inputs)


def _write_corpus(path: Path, inputs: Inputs) -> None:
    """Takes the end of the corpus, on which no default was tuned."""
    text = inputs.corpus_path.read_bytes()
    path.write_bytes(text[-int(inputs.size.corpus_fraction * len(text)) :])


def _write_compared_corpus(is_first: bool, path: Path, inputs: Inputs) -> None:
    text = inputs.get_path("corpus.txt").read_bytes()
    length = int(COMPARED_FRACTION * len(text))
    path.write_bytes(text[:length] if is_first else text[-length:])


def _write_raw_text(path: Path, inputs: Inputs) -> None:
    """Adds capitals and punctuation to random words. The `builders` suite has real text, which needs ICU."""
    random = np.random.default_rng(1)
    text = np.fromfile(inputs.get_path("corpus.txt"), np.uint8)
    spaces = np.flatnonzero(text[:-1] == ord(" "))
    initials = spaces[random.random(len(spaces)) < CAPITALIZED_FRACTION] + 1
    text[initials] = np.frombuffer(text[initials].tobytes().upper(), np.uint8)
    ends = spaces[random.random(len(spaces)) < PUNCTUATED_FRACTION]
    raw_text = np.insert(text, ends, random.choice(list(PUNCTUATION), len(ends)))
    path.write_bytes(raw_text.tobytes().decode(errors="ignore").encode())  # the start may split a character


def _read_words(inputs: Inputs) -> list[str]:
    """Returns the corpus's most frequent words, and generated ones if it has too few."""
    with inputs.get_path("vocabulary.txt").open(encoding="utf-8") as lines:
        words = [line.split()[0] for line in islice(lines, inputs.size.row_count)]
    words += [word for word in QUERY_WORDS if word not in words]
    return words + [f"word{row}" for row in range(len(words), inputs.size.row_count)]


def _write_random_vectors(path: Path, inputs: Inputs) -> None:
    words = _read_words(inputs)
    matrix = np.random.default_rng(1).standard_normal((len(words), VECTOR_SIZE), np.float32)
    Vectors(words, matrix).save(path, binary=True)


def _write_first_lines(name: str, path: Path, inputs: Inputs) -> None:
    with inputs.get_path(name).open("rb") as lines:
        path.write_bytes(b"".join(islice(lines, QUERY_COUNT)))


def _run_writer(command: str, path: Path, inputs: Inputs) -> None:
    """`command` has the arguments of `rankvec`, and ends where the output's name belongs."""
    inputs.prepare_files(command)
    run_command(["rankvec", *shlex.split(command), path.name], inputs.directory)


WRITING_COMMANDS = {
    "vocabulary.txt": "train -train corpus.txt -min-count 1 -save-vocab",
    "trained.model": "train -train corpus.txt -iter 1 -save-model",
    "vectors.txt": "convert vectors.bin",
    "vectors.model": "convert -format model vectors.bin",
    "int8.model": "convert -format model -precision int8 vectors.bin",
    "subwords.model": "convert -format model -subwords 1 vectors.bin",
    "fasttext.bin": "convert -format fasttext subwords.model",
    "histories.txt": "sequences events.csv -user user -item item -time time -output",
    "items.model": "train -train histories.txt -context left -min-count 1 -iter 1 -save-model",
}
WRITERS: dict[str, Callable[[Path, Inputs], object]] = {
    "corpus.txt": _write_corpus,
    "corpus-a.txt": partial(_write_compared_corpus, True),
    "corpus-b.txt": partial(_write_compared_corpus, False),
    "raw.txt": _write_raw_text,
    "events.csv": lambda path, inputs: write_events(
        path, inputs.size.event_count, inputs.size.event_count // EVENTS_PER_ITEM
    ),
    "edges.tsv": lambda path, inputs: write_edges(
        path, inputs.size.node_count, EDGES_PER_NODE * inputs.size.node_count
    ),
    "vectors.bin": _write_random_vectors,
    "words.txt": lambda path, inputs: path.write_text(" ".join(_read_words(inputs)[:QUERY_COUNT]), "utf-8"),
    "question.txt": lambda path, inputs: path.write_text(" ".join(QUERY_WORDS) + "\n"),
    "first-histories.txt": partial(_write_first_lines, "histories.txt"),
    "items.txt": lambda path, inputs: path.write_text(
        "\n".join(load(inputs.get_path("items.model")).words[1 : 1 + QUERY_COUNT])
    ),
    "sets": lambda path, inputs: path.symlink_to(inputs.workspace.find_questions().parent),
    **{name: partial(_run_writer, command) for name, command in WRITING_COMMANDS.items()},
}
