"""Measures document vectors beside Doc2Vec and TF-IDF, the speed and memory of `embed`, and reduced models.

The peers run once, whatever --rounds is. rankvec's rows report the median time of --rounds runs, and the
scores of the last.
"""

import sys
from functools import partial
from pathlib import Path
from statistics import median

from bench import MissingDataError
from bench.documents.data import (
    WORD_MODEL_FLAGS,
    prepare_questions,
    prepare_word_model,
    read_paragraphs,
    write_documents,
)
from bench.documents.sentences import score_poolings
from bench.flags import format_arguments, parse_flags
from bench.markdown import format_table_header, format_table_row
from bench.peers import is_peer_python_configured
from bench.process import ProcessResult, call_in_subprocess, run_command
from bench.scores import compute_word_scores
from bench.suites import SuiteOptions

DOC2VEC_EPOCH_COUNT = 20
# The first is the recipe of docs/documents.md, which cross-validation on the training split selected.
RECIPES = ("-size 600 -window 0 -sample 1e-4", "-size 300 -window 50 -sample 1e-4 -iter 10")
EMBED_SIZES = (300, 600)
MEMORY_COPY_COUNTS = (2, 20)
EMBED_PROGRAM = """
import rankvec
from bench.timing import print_elapsed_seconds
documents = [line.split() for line in open("lines.txt", encoding="utf-8")]
rankvec.load("words.model", limit=2).embed_documents([])  # does the imports
model = rankvec.load("words.model")
with print_elapsed_seconds():
    model.embed_documents(documents)
"""


def run_documents_suite(options: SuiteOptions) -> None:
    jobs = {
        "classify": _measure_classification,
        "embed speed": _measure_embed_speed,
        "embed memory": _measure_embed_memory,
        "sentences": _measure_sentence_matching,
        **{f"precision {name}": partial(_measure_precisions, name) for name in WORD_MODEL_FLAGS},
    }
    for name, measure_job in options.select_rows(jobs).items():
        try:
            with options.workspace.create_temporary_directory() as directory:
                titles, *rows = measure_job(options, directory)
        except MissingDataError as error:
            print(f"Skipping {name}: {error}", file=sys.stderr)
        else:
            print(format_table_header(titles), *map(format_table_row, rows), "", sep="\n", flush=True)


def _measure_classification(options: SuiteOptions, directory: Path) -> list[list[str]]:
    """rankvec's time is that of the commands `train` and `embed`. The peers' times omit their start-up."""
    write_documents(directory, options)
    tfidf_seconds, tfidf_accuracy = _run_peer_job(directory, "tfidf")
    (doc2vec_seconds,) = _run_peer_job(directory, "doc2vec", *_get_doc2vec_arguments(options))
    results = {
        "TF-IDF": (tfidf_seconds, tfidf_accuracy),
        "Doc2Vec": (doc2vec_seconds, *_run_peer_job(directory, "score")),
    }
    for recipe in RECIPES:
        durations = [
            _train_model(recipe, options, directory).seconds + _embed_lines(options, directory).seconds
            for _ in range(options.round_count)
        ]
        results[f"`{recipe}`"] = (median(durations), *_run_peer_job(directory, "score"))
    return [["Features", "Seconds", "Time / Doc2Vec", "Accuracy"]] + [
        [name, f"{seconds:.1f}", f"{seconds / doc2vec_seconds:.2f}", f"{accuracy:.1%}"]
        for name, (seconds, accuracy) in results.items()
    ]


def _measure_embed_speed(options: SuiteOptions, directory: Path) -> list[list[str]]:
    """Both of rankvec's times include the whitening's fit. The command's includes its start-up and files."""
    write_documents(directory, options)
    document_count = (directory / "lines.txt").read_bytes().count(b"\n")
    (peer_speed,) = _run_peer_job(directory, "infer", *_get_doc2vec_arguments(options))
    speeds = {"`infer_vector`, size 300": peer_speed}
    for size in EMBED_SIZES:
        _train_model(f"-size {size} -iter 1", options, directory)
        rounds = range(options.round_count)
        calls = [float(run_command([sys.executable, "-c", EMBED_PROGRAM], directory).stdout) for _ in rounds]
        speeds[f"`embed_documents`, size {size}"] = document_count / median(calls)
        commands = [_embed_lines(options, directory).seconds for _ in rounds]
        speeds[f"`rankvec embed`, size {size}"] = document_count / median(commands)
    return [["Method", "Documents / second", "Speed-up"]] + [
        [name, f"{speed:,.0f}", f"{speed / peer_speed:.1f}×"] for name, speed in speeds.items()
    ]


def _measure_embed_memory(options: SuiteOptions, directory: Path) -> list[list[str]]:
    write_documents(directory, options)
    _train_model("-size 300 -iter 1", options, directory)
    text, rows = (directory / "lines.txt").read_bytes(), [["Documents", "Peak MB"]]
    for copy_count in MEMORY_COPY_COUNTS:
        with (directory / "lines.txt").open("wb") as stream:
            stream.writelines([text] * copy_count)
        document_count = copy_count * text.count(b"\n")
        rows.append([f"{document_count:,}", f"{_embed_lines(options, directory).peak_mb:.0f}"])
    return rows


def _measure_sentence_matching(options: SuiteOptions, directory: Path) -> list[list[str]]:
    paragraphs = read_paragraphs(options)
    scores = call_in_subprocess(score_poolings, prepare_word_model("large", options), paragraphs)
    return [["Pooling", "Mean reciprocal rank"], *([name, f"{score:.3f}"] for name, score in scores.items())]


def _measure_precisions(model_name: str, options: SuiteOptions, directory: Path) -> list[list[str]]:
    """Sizes are relative to the model's vectors in word2vec's binary format."""
    questions_path, source = prepare_questions(options), str(prepare_word_model(model_name, options))
    run_command(["rankvec", "convert", source, "vectors.bin", "-binary", "1"], directory)
    rows = [[f"Precision, {model_name}", "Size", "Analogy", "Similarity", "Peak MB of a query"]]
    for precision in ("float32", "float16", "int8"):
        path = directory / f"{precision}.model"
        flags = {"-precision": precision, "-keep-outputs": "0"}
        run_command(["rankvec", "convert", source, path.name, *format_arguments(flags)], directory)
        scores = compute_word_scores(questions_path, path)
        query = run_command(["rankvec", "neighbours", path.name, "</s>"], directory)
        size = path.stat().st_size / (directory / "vectors.bin").stat().st_size
        cells = f"{size:.1%}", f"{scores['analogy']:.2%}", f"{scores['similarity']:.4f}"
        rows.append([precision, *cells, f"{query.peak_mb:.0f}"])
    return rows


def _train_model(flag_text: str, options: SuiteOptions, directory: Path) -> ProcessResult:
    flags = parse_flags(flag_text) | options.get_run_flags() | options.train_flags
    flags |= {"-train": "lines.txt", "-save-model": "words.model"}
    return run_command(["rankvec", "train", *format_arguments(flags)], directory)


def _embed_lines(options: SuiteOptions, directory: Path) -> ProcessResult:
    flags = {"-output": "documents.npy", "-threads": str(options.thread_count)}
    return run_command(["rankvec", "embed", "words.model", "lines.txt", *format_arguments(flags)], directory)


def _get_doc2vec_arguments(options: SuiteOptions) -> tuple[str, str]:
    return str(options.thread_count), str(options.epoch_count or DOC2VEC_EPOCH_COUNT)


def _run_peer_job(directory: Path, *arguments: str) -> list[float]:
    """Returns the numbers that the job prints."""
    if not is_peer_python_configured():
        raise MissingDataError("it needs gensim and scikit-learn; `make peers` installs them")
    result = run_command(["documents-peer", *arguments], directory)
    return [float(number) for number in result.stdout.split()]
