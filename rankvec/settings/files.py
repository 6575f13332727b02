"""The options that name the files of a run. They do not affect the trained vectors."""

from dataclasses import dataclass

from rankvec.settings.declaration import collect_options, declare_option
from rankvec.settings.requirements import NEGATIVES, NOT_BASELINE, NOT_REPEATABLE

DEFAULT_CHECKPOINT_SECONDS = 600


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OutputFiles[Path = str]:
    """The results that `rankvec train` writes. In Python, `train` returns them instead."""

    output: Path | None = declare_option(
        "Files", "The vectors, compressed if the name says so; - is standard output."
    )
    binary: bool = declare_option("Files", "1 writes word2vec's binary format, 0 its text.", default=False)
    classes: int = declare_option("Files", "Write N word classes, not vectors.", default=0, minimum=0)
    output_context: Path | None = declare_option(
        "Files", "Also write the raw output vectors.", requires=(NEGATIVES,), needs_one_of=("output",)
    )
    save_model: Path | None = declare_option(
        "Files", "Write the whole model, which -update and every command that reads vectors accept."
    )
    save_vocab: Path | None = declare_option("Files", "Write the vocabulary with its counts.")

    @property
    def paths(self) -> list[Path | None]:
        """The value of each path option, starting with `output`."""
        return [getattr(self, name) for name, option in OUTPUT_OPTIONS.items() if option.is_path]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RunFiles[Path = str]:
    """What a run starts from, what it records while it trains, and whether it spans several processes."""

    read_vocab: Path | None = declare_option(
        "Files",
        "Take the vocabulary from this file.",
        excluded_by=frozendict(resume="has the words", update="has the words"),
    )
    log: Path | None = declare_option(
        "Long runs", "Write each epoch's loss, rate, speed and held-out scores as JSON Lines."
    )
    distributed: bool = declare_option(
        "Long runs",
        "1 trains one model with all the processes that mpiexec started.",
        default=False,
        requires=(NOT_BASELINE, NOT_REPEATABLE),
    )
    checkpoint: Path | None = declare_option(
        "Long runs",
        "Save all state here: after epochs, at the end, and on a signal.",
        requires=(NOT_BASELINE,),
    )
    checkpoint_every: float | None = declare_option(
        "Long runs",
        "Also save after this many seconds.",
        default_help=str(DEFAULT_CHECKPOINT_SECONDS),
        minimum=0,
        needs_one_of=("checkpoint", "resume"),
    )
    resume: Path | None = declare_option(
        "Long runs",
        "Continue from this checkpoint, with its flags and the same corpus, and keep it up to date.",
        requires=(NOT_BASELINE,),
    )
    update: Path | None = declare_option(
        "Long runs",
        "Learn new text and words on top of this model file, checkpoint or vector file.",
        requires=(NOT_BASELINE,),
        excluded_by=frozendict(resume="has the words"),
    )


OUTPUT_OPTIONS = collect_options(OutputFiles)
RUN_OPTIONS = collect_options(RunFiles)
