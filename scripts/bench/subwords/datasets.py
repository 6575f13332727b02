"""Locates each language's corpus and evaluation sets, and withholds words from the corpus."""

import hashlib
import random
from dataclasses import dataclass, replace
from pathlib import Path

from bench.corpora import open_corpus, unpack_corpus
from bench.process import call_in_subprocess
from bench.suites import SuiteOptions
from bench.workspace import Workspace
lazy from rankvec.evaluation.sets import AnalogySet, SimilaritySet, read_sets

SEED = 1
WITHHELD_FRACTION = 0.2
QUICK_CORPUS_BYTES = 300_000


@dataclass(frozen=True)
class Dataset:
    corpus_path: Path
    questions_path: Path
    pairs_path: Path  # a similarity set, or a directory that contains some
    misspellings_path: Path | None = None
    withheld_words: frozenset[str] = frozenset()  # in lower case

    def read_analogy_set(self) -> AnalogySet:
        (analogy_set,) = read_sets([str(self.questions_path)])
        return analogy_set

    def read_similarity_sets(self) -> list[SimilaritySet]:
        return [each for each in read_sets([str(self.pairs_path)]) if isinstance(each, SimilaritySet)]


def prepare_complete_english(options: SuiteOptions) -> Dataset:
    questions_path = options.workspace.find_questions()
    return Dataset(
        _prepare_corpus(options, "wiki-2", options.corpus_path), questions_path, questions_path.parent
    )


def prepare_english(options: SuiteOptions) -> Dataset:
    misspellings_path = _find_file(options.workspace, "misspellings-codespell.tsv")
    dataset = replace(prepare_complete_english(options), misspellings_path=misspellings_path)
    return _withhold_words(dataset, options.workspace)


def prepare_korean(options: SuiteOptions) -> Dataset:
    set_paths = [_find_file(options.workspace, name) for name in ("ko-analogy.txt", "ko-ws353.tsv")]
    return _withhold_words(Dataset(_prepare_corpus(options, "korean"), *set_paths), options.workspace)


def _find_file(workspace: Workspace, name: str) -> Path:
    return workspace.find_data_file(name, f"{name}.xz")


def _prepare_corpus(options: SuiteOptions, name: str, override_path: Path | None = None) -> Path:
    workspace = options.workspace
    if not options.quick:
        return override_path or workspace.work_directory / unpack_corpus(workspace, name)
    path = workspace.work_directory / f"{name}-quick.txt"
    with open_corpus(override_path or _find_file(workspace, f"{name}.txt")) as stream:
        path.write_bytes(b"".join(stream.readlines(QUICK_CORPUS_BYTES)))
    return path


def _withhold_words(dataset: Dataset, workspace: Workspace) -> Dataset:
    """The new corpus is named after a digest of its inputs, so a stored model is never of another corpus."""
    words = call_in_subprocess(_select_withheld_words, dataset)
    with dataset.corpus_path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256")
    digest.update(" ".join(sorted(words)).encode())
    name = f"{dataset.corpus_path.stem}-withheld-{digest.hexdigest()[:8]}.txt"
    workspace.ensure_file(name, _write_without_words, dataset.corpus_path, words)
    return replace(dataset, corpus_path=workspace.work_directory / name, withheld_words=words)


def _select_withheld_words(dataset: Dataset) -> frozenset[str]:
    """Samples the words of the similarity sets that occur in no analogy."""
    pairs = (pair[:2] for each in dataset.read_similarity_sets() for pair in each.pairs)
    questions = (
        question for section in dataset.read_analogy_set().sections for question in section.questions
    )
    pair_words, question_words = (
        {word.lower() for entry in each for word in entry} for each in (pairs, questions)
    )
    candidates = sorted(pair_words - question_words)
    count = min(len(candidates), round(WITHHELD_FRACTION * len(pair_words)))
    return frozenset(random.Random(SEED).sample(candidates, count))


def _write_without_words(output_path: Path, input_path: Path, words: frozenset[str]) -> None:
    encoded_words = {word.encode() for word in words}
    with input_path.open("rb") as lines, output_path.open("wb") as output:
        for line in lines:
            output.write(
                b" ".join([token for token in line.split() if token.lower() not in encoded_words]) + b"\n"
            )
