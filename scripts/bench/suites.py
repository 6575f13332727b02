"""The registry of standalone suites, which print their own tables, and the options that they receive."""

from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name

from bench import BenchError
from bench.flags import Flags
from bench.workspace import Workspace


@dataclass(frozen=True)
class SuiteOptions:
    """The command line's values."""

    workspace: Workspace
    thread_count: int
    round_count: int
    epoch_count: int | None = None
    # A suite receives those below only if its `supported_options` lists them.
    row_patterns: list[str] = field(default_factory=list)  # --match
    train_flags: Flags = field(default_factory=dict)  # --train-flags
    corpus_path: Path | None = None  # --corpus
    core_count: int | None = None  # --cores
    quick: bool = False  # --quick

    def get_run_flags(self) -> Flags:
        """Returns --threads and --epochs as flags of `rankvec train`."""
        epoch_flags = {"-iter": str(self.epoch_count)} if self.epoch_count else {}
        return {"-threads": str(self.thread_count), **epoch_flags}

    def select_rows[T](self, rows: dict[str, T]) -> dict[str, T]:
        """Returns the rows whose names contain a --match pattern, or all rows without that option."""
        for pattern in self.row_patterns:
            if not any(pattern in name for name in rows):
                raise BenchError(f"--match {pattern!r} matches none of the rows: {'; '.join(rows)}")
        patterns = self.row_patterns or [""]
        return {name: row for name, row in rows.items() if any(pattern in name for pattern in patterns)}


@dataclass(frozen=True)
class Suite:
    entry_point: str  # "module:function"; the function takes SuiteOptions and raises BenchError on failure
    supported_options: tuple[str, ...] = ()

    def run_entry_point(self, options: SuiteOptions) -> None:
        resolve_name(self.entry_point)(options)


# Suites run in this order. Those that report peak memory precede those that import NumPy.
SUITES = {
    "growth": Suite("bench.growth.suite:run_growth_suite", ("--match", "--corpus", "--quick")),
    "beyond-32-bits": Suite("bench.studies.beyond_32_bits:run_beyond_32_bits_suite", ("--match", "--quick")),
    "subwords": Suite(
        "bench.subwords.suite:run_subwords_suite", ("--match", "--train-flags", "--corpus", "--quick")
    ),
    "recommend": Suite("bench.recommend.suite:run_recommend_suite", ("--match", "--train-flags", "--quick")),
    "builders": Suite("bench.studies.builders:run_builders_suite", ("--match", "--quick")),
    "documents": Suite("bench.documents.suite:run_documents_suite", ("--match", "--train-flags", "--quick")),
    "graphs": Suite("bench.graphs.suite:run_graphs_suite", ("--match", "--train-flags", "--quick")),
    "changes": Suite("bench.studies.changes:run_changes_suite", ("--match", "--corpus", "--quick")),
    "phases": Suite("bench.studies.phases:run_phases_suite", ("--train-flags", "--corpus", "--quick")),
    "basket-grid": Suite("bench.studies.basket_grid:run_basket_grid_suite", ("--match", "--corpus")),
    "robustness": Suite("bench.robustness.suite:run_robustness_suite", ("--match", "--quick")),
    "many-cores": Suite(
        "bench.studies.many_cores:run_many_cores_suite", ("--match", "--train-flags", "--corpus", "--cores")
    ),
    "processes": Suite(
        "bench.studies.processes:run_processes_suite", ("--match", "--train-flags", "--corpus")
    ),
}
