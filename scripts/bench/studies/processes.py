"""Trains one corpus with one multithreaded process, then with several single-threaded MPI processes."""

import re
import shutil
import sys
import sysconfig

from bench import BenchError
from bench.corpora import prepare_corpus
from bench.flags import format_arguments
from bench.markdown import format_table_header, format_table_row
from bench.process import run_command
from bench.scores import compute_word_scores, format_word_scores
from bench.suites import SuiteOptions

PROCESS_COUNTS = (1, 2, 4, 8)


def run_processes_suite(options: SuiteOptions) -> None:
    process_counts = options.select_rows({str(count): count for count in PROCESS_COUNTS})
    questions_path = options.workspace.find_questions()
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which("mpiexec")
    if mpiexec is None:
        raise BenchError('the suite processes needs mpiexec: pip install ".[mpi]" mpich')
    corpus_path = options.corpus_path or prepare_corpus(options.workspace, "wiki-all")
    flags = options.get_run_flags() | options.train_flags
    flags |= {"-train": str(corpus_path), "-output": "vectors", "-binary": "1", "-debug": "1"}
    print(format_table_header(["Processes", "Seconds", "Bytes for a word", "Analogy", "Similarity"], 0))
    with options.workspace.create_temporary_directory() as directory:
        for process_count in process_counts.values():
            if process_count == 1:
                command = ["rankvec", "train", *format_arguments(flags)]
            else:
                command = [mpiexec, "-n", str(process_count), sys.executable, "-m", "rankvec", "train"]
                command += format_arguments(flags | {"-threads": "1", "-distributed": "1"})
            result = run_command(command, directory)
            bytes_per_word = "".join(re.findall(r"\((\S+) (?:for each|per) word", result.stdout))
            score_cells = format_word_scores(compute_word_scores(questions_path, directory / "vectors"))
            cells = [process_count, f"{result.seconds:.1f}", bytes_per_word, *score_cells]
            print(format_table_row(cells), flush=True)
