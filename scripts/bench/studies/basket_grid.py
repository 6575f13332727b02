"""Trains gensim and rankvec on shopping baskets over one hyperparameter grid, and prints their hit rates."""

from itertools import product
from pathlib import Path

from bench.baskets import compute_hit_rate, compute_popularity_hit_rate, read_split, write_training_baskets
from bench.corpora import prepare_corpus
from bench.flags import Flags, add_word2vec_defaults, format_arguments, parse_flags
from bench.markdown import format_table_header, format_table_row
from bench.process import run_command
from bench.suites import SuiteOptions
from rankvec import load

COMMON_FLAGS = "-train training.txt -size 50 -min-count 1"
GRID = [
    *(f"-cbow 1 -sample {sample} -power {power}" for sample, power in product([1e-3, 0], [0.75, 0, -0.5])),
    "-cbow 0 -sample 0 -power 0",
]
TITLES = ["Trainer", "Flags", "Seconds", "By cosine", "By dot product", "Blended, by cosine"]


def run_basket_grid_suite(options: SuiteOptions) -> None:
    grid = options.select_rows({text: parse_flags(text) for text in GRID})
    baskets_path = options.corpus_path or prepare_corpus(options.workspace, "all-baskets")
    split = read_split(baskets_path)
    print(f"Most popular: {compute_popularity_hit_rate(split):.1%}\n")
    print(format_table_header(TITLES, 2))
    with options.workspace.create_temporary_directory() as directory:
        write_training_baskets(directory / "training.txt", baskets_path)
        for (row_name, grid_flags), trainer in product(grid.items(), ["gensim", "rankvec"]):
            flags = parse_flags(COMMON_FLAGS) | options.get_run_flags() | grid_flags
            seconds = (_train_gensim if trainer == "gensim" else _train_rankvec)(flags, directory)
            input_vectors, output_vectors = load(directory / "inputs"), load(directory / "outputs")
            hit_rates = [
                compute_hit_rate(input_vectors, split.questions),
                compute_hit_rate(input_vectors, split.questions, output_vectors=output_vectors),
            ]
            cells = [trainer, row_name, f"{seconds:.1f}", *(f"{hit_rate:.1%}" for hit_rate in hit_rates), ""]
            if trainer == "rankvec":
                _run_rankvec(flags | {"-output": "blended"}, directory)
                cells[-1] = f"{compute_hit_rate(load(directory / 'blended'), split.questions):.1%}"
            print(format_table_row(cells), flush=True)


def _train_gensim(flags: Flags, directory: Path) -> float:
    """Writes the files `inputs` and `outputs`, and returns the training time without start-up."""
    # Baskets are shuffled, so a window of 10 gives skip-gram as many pairs as rankvec's -window 0.
    flags = add_word2vec_defaults(flags | {"-window": "1000" if flags["-cbow"] == "1" else "10"})
    command = ["gensim", "train_baskets", "inputs", "outputs", *format_arguments(flags)]
    return float(run_command(command, directory).stdout)


def _train_rankvec(flags: Flags, directory: Path) -> float:
    """Writes the files `inputs` and `outputs`, and returns the time of the whole process."""
    return _run_rankvec(flags | {"-output": "inputs", "-output-context": "outputs"}, directory)


def _run_rankvec(flags: Flags, directory: Path) -> float:
    command = ["rankvec", "train", *format_arguments(flags), "-window", "0", "-binary", "1"]
    return run_command(command, directory).seconds
