"""Compares the scores of training on real threads with those on many simulated cores."""

import sys

from bench.corpora import prepare_corpus
from bench.flags import CLASSIC_METHOD, format_arguments, parse_flags
from bench.markdown import format_table_header, format_table_row
from bench.process import run_command
from bench.scores import compute_word_scores, format_word_scores
from bench.suites import SuiteOptions

DEFAULT_CORE_COUNT = 64
ROWS = {"defaults": "", "classic-hs": f"{CLASSIC_METHOD} -hs 1 -negative 0", "one-epoch": "-iter 1"}


def run_many_cores_suite(options: SuiteOptions) -> None:
    rows = options.select_rows(ROWS)
    questions_path = options.workspace.find_questions()
    corpus_path = options.corpus_path or prepare_corpus(options.workspace, "main")
    core_count = options.core_count or DEFAULT_CORE_COUNT
    command_prefixes = {
        f"{core_count} simulated": [sys.executable, "-m", "bench.studies.core_simulator", str(core_count)],
        f"{options.thread_count} real": ["rankvec", "train"],
    }
    print(format_table_header(["Row", "Cores", "Analogy", "Similarity"], 2))
    with options.workspace.create_temporary_directory() as directory:
        for name, row_flags in rows.items():
            flags = options.get_run_flags() | options.train_flags | parse_flags(row_flags)
            flags |= {"-train": str(corpus_path), "-output": "vectors", "-binary": "1"}
            for label, prefix in command_prefixes.items():
                run_command([*prefix, *format_arguments(flags)], directory)
                score_cells = format_word_scores(compute_word_scores(questions_path, directory / "vectors"))
                print(format_table_row([name, label, *score_cells]), flush=True)
