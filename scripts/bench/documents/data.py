"""Prepares the labelled documents and the word model, from the data directory or by generating them."""

import random
from pathlib import Path

from bench.comparison.cases import LARGE_FLAGS
from bench.corpora import open_corpus, prepare_main_corpus
from bench.flags import format_arguments, parse_flags
from bench.process import run_command
from bench.source import compute_source_digest
from bench.suites import SuiteOptions

QUICK_TOPIC_COUNT, QUICK_WORDS_PER_TOPIC = 4, 25
WORD_MODEL_FLAGS = {"large": LARGE_FLAGS, "defaults": ""}


def write_documents(directory: Path, options: SuiteOptions) -> None:
    """Writes documents.tsv, with the columns split, label and text, and its tokens as lines.txt."""
    if options.quick:
        rows = (
            f"{'test' if index % 2 else 'train'}\t{topic}\t{text}\n"
            for index, (topic, text) in enumerate(_generate_documents())
        )
        table = "".join(["split\tlabel\ttext\n", *rows]).encode()
    else:
        with open_corpus(options.workspace.find_data_file("ohsumed.tsv", "ohsumed.tsv.xz")) as stream:
            table = stream.read()
    (directory / "documents.tsv").write_bytes(table)
    run_command(
        ["rankvec", "tokenize", "documents.tsv", "-column", "text", "-output", "lines.txt"], directory
    )


def read_paragraphs(options: SuiteOptions) -> list[str]:
    if options.quick:
        return [text for _, text in _generate_documents()]
    with open_corpus(options.workspace.find_data_file("wiki-raw.txt", "wiki-raw.txt.xz")) as stream:
        return stream.read().decode().splitlines()


def prepare_word_model(name: str, options: SuiteOptions) -> Path:
    """Returns a model with WORD_MODEL_FLAGS[name], which stays in the work directory for later runs."""
    workspace = options.workspace
    flags = parse_flags(WORD_MODEL_FLAGS[name]) | options.get_run_flags() | options.train_flags
    if options.quick:
        corpus_name = "documents-quick.txt"
        text = "\n".join(read_paragraphs(options)).lower().replace(".", "")
        (workspace.work_directory / corpus_name).write_text(text)
    else:
        corpus_name = prepare_main_corpus(workspace)
    model_name = f"{Path(corpus_name).stem}{''.join(format_arguments(flags))}-{compute_source_digest()}.model"
    if not (workspace.work_directory / model_name).exists():
        flags |= {"-train": corpus_name, "-save-model": model_name}
        run_command(["rankvec", "train", *format_arguments(flags)], workspace.work_directory)
    return workspace.work_directory / model_name


def prepare_questions(options: SuiteOptions) -> Path:
    """Returns an analogy set, whose directory has the similarity sets."""
    if not options.quick:
        return options.workspace.find_questions()
    directory = options.workspace.work_directory / "documents-quick-sets"
    directory.mkdir(exist_ok=True)
    first, second = (_get_topic_words(topic) for topic in (0, 1))
    (directory / "questions.txt").write_text(f": topics\n{first[0]} {first[1]} {second[0]} {second[1]}\n")
    pairs = (f"{first[0]}\t{a}\t9\n{first[0]}\t{b}\t1\n" for a, b in zip(first[1:], second[1:], strict=True))
    (directory / "pairs.txt").write_text("".join(pairs))
    return directory / "questions.txt"


def _get_topic_words(topic: int) -> list[str]:
    return [chr(ord("a") + topic) + chr(ord("a") + index) for index in range(QUICK_WORDS_PER_TOPIC)]


def _generate_documents() -> list[tuple[int, str]]:
    """Returns documents of four sentences, each with the topic of all its words."""
    generator = random.Random(1)

    def generate_sentence(topic: int) -> str:
        return " ".join(generator.choices(_get_topic_words(topic), k=8)).capitalize() + "."

    topics = generator.choices(range(QUICK_TOPIC_COUNT), k=300)
    return [(topic, " ".join(generate_sentence(topic) for _ in range(4))) for topic in topics]
