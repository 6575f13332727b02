"""The Python API: `rankvec.train`, `rankvec.load` and `rankvec.evaluate`."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

from rankvec.errors import RankvecError
from rankvec.model import Model, load_vectors
from rankvec.settings import CONFIG_OPTIONS, RUN_OPTIONS, RunFiles, TrainConfig, TrainOptions
from rankvec.settings.keywords import convert_numpy_scalars
from rankvec.vectors import Vectors
lazy from rankvec.communicator import SINGLE_PROCESS
lazy from rankvec.corpus.dataset import Corpus
lazy from rankvec.distributed.mpi import open_communicator
lazy from rankvec.evaluation.scores import Evaluation, evaluate_sets
lazy from rankvec.evaluation.sets import read_sets
lazy from rankvec.formats.epoch_log import Epoch
lazy from rankvec.runner.console import PROGRESS_LEVEL, Console
lazy from rankvec.runner.job import run_training
lazy from rankvec.training.final_model import create_model

type Path = str | os.PathLike[str]
# A dataclass evaluates its annotations, but not the value of an alias, so these imports stay lazy.
type _Corpus = Corpus
type _EpochCallback = Callable[[Epoch], object]


class UnsavedCheckpointError(RankvecError):
    """Training finished, but its last checkpoint or its log could not be written."""

    def __init__(self, message: str, vectors: Vectors) -> None:
        super().__init__(message)
        self.vectors = vectors

    def __reduce__(self) -> tuple[type, tuple[str, Vectors]]:  # so that it can leave a process pool
        return type(self), (str(self), self.vectors)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _TrainParameters(TrainConfig, RunFiles[Path]):
    """Never instantiated. Its constructor gives `train` a typed keyword for each declared option."""

    corpus: _Corpus = field(kw_only=False)
    on_epoch: _EpochCallback | None = None
    progress: bool = False


def _declare_parameters[**Parameters](
    _source: Callable[Parameters, object],
) -> Callable[[Callable[..., Model]], Callable[Parameters, Model]]:
    """Returns a decorator that makes type checkers use the parameters of `_source`."""
    return lambda function: function


@_declare_parameters(_TrainParameters)
def train(
    corpus: Corpus,
    *,
    on_epoch: Callable[[Epoch], object] | None = None,
    progress: bool = False,
    **options: Any,
) -> Model:
    """Trains on a path or URL, or on any iterable of token lists, which is read once.

    The keywords are the flags of `rankvec train`, with underscores for dashes. `on_epoch` is called after
    each epoch, on the caller's thread. Nothing is printed unless `progress` is set.
    """
    values = convert_numpy_scalars(options)
    given = TrainOptions(values, RUN_OPTIONS | CONFIG_OPTIONS)
    is_distributed = given.get("distributed")
    with (
        open_communicator(given.get("threads"))
        if is_distributed
        else nullcontext(SINGLE_PROCESS) as communicator
    ):
        console = Console(PROGRESS_LEVEL if progress and communicator.rank == 0 else 0)
        result = run_training(
            corpus, given, console, communicator=communicator, needs_model=True, on_epoch=on_epoch
        )
    if (model := result.subword_model) is None:
        assert result.snapshot is not None
        model = create_model(result.snapshot)
    if failure := result.write_error:
        raise UnsavedCheckpointError(str(failure), model) from failure
    return model


def load(path: Path, limit: int | None = None) -> Vectors:
    """Reads a vector file, or a model file as a `Model`. With `limit`, only that many leading rows."""
    return load_vectors(os.fspath(path), limit)


def evaluate(vectors: Vectors, *sets: Path, columns: str | Sequence[str | int] | None = None) -> Evaluation:
    """Scores vectors as `rankvec eval` does, on analogy or similarity files, or directories of them.

    `columns` selects two word columns and a score, or the four words of analogies, by name or number from 1.
    """
    return evaluate_sets(vectors, read_sets([os.fspath(path) for path in sets], columns))
