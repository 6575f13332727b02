"""The last step of a run with -subwords 1: the fit of the n-gram table, which makes the final Model.

The table takes about as much memory as the trained matrices. The fit therefore runs after those are released:
the vectors overwrite the input matrix, and the matrices that are still to be written move to temporary files.
"""

import weakref
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus.vocabulary import Vocabulary
from rankvec.errors import RankvecError
from rankvec.formats.array_archive import RowSource
from rankvec.formats.checkpoint_schema import StateRecord
from rankvec.io.scratch import ScratchDirectory
from rankvec.model import Model, create_model_from_vectors
from rankvec.resources import get_usable_threads
from rankvec.rows import iterate_row_blocks
from rankvec.settings import TrainConfig
from rankvec.subwords.fit import fit_subwords
from rankvec.training.final_model import collect_vectors
from rankvec.training.parameters import Matrix
from rankvec.training.run import TrainResult
from rankvec.vectors import Vectors


@dataclass(frozen=True, eq=False)
class SubwordFit:
    """The inputs of the fit, and the other content of the Model. Only a model file needs `state`."""

    settings: TrainConfig
    vocabulary: Vocabulary
    matrix: Matrix
    is_fixed: NDArray[np.bool_] | None
    state: StateRecord | None
    arrays: dict[str, RowSource]

    def create_model(self) -> Model:
        """Fits the table, and mixes it into `matrix`."""
        settings, words, counts = self.settings, self.vocabulary.words, self.vocabulary.counts
        table = fit_subwords(
            words,
            self.matrix,
            counts,
            min_length=settings.minn,
            max_length=settings.maxn,
            bucket_count=settings.bucket,
            thread_count=get_usable_threads(settings.threads),
            is_fixed=self.is_fixed,
        )
        if self.state is None:
            vectors = Vectors(words, self.matrix, table)
            return create_model_from_vectors(vectors, counts, self.arrays.get("outputs"))
        return Model(words, self.state, self.arrays | {"written": self.matrix}, table)


def prepare_subword_fit(result: TrainResult, is_returned: bool, needs_outputs: bool) -> SubwordFit:
    """The caller must discard `result.model` and `result.snapshot`, whose input matrix may be overwritten.

    If the Model `is_returned` to Python, it has contiguous vectors and all its arrays are in memory.
    `needs_outputs` keeps the output matrix of a `result` that has no snapshot.
    """
    parameters, snapshot = result.model, result.snapshot
    assert parameters is not None
    arrays: dict[str, NDArray[Any]] = {}
    if snapshot is not None:
        arrays = snapshot.collect_arrays()
        arrays = {name: array for name, array in arrays.items() if name not in ("written", "is_pinned")}
    elif needs_outputs and parameters.outputs is not None:
        arrays["outputs"] = parameters.outputs[:, : parameters.size]
    sources: dict[str, RowSource] = dict(arrays)
    if is_returned and snapshot is not None:
        matrix = collect_vectors(snapshot)
    else:
        sources |= {name: _spill_matrix(array) for name, array in arrays.items() if array.ndim == 2}
        matrix = parameters.finalize_vectors(result.settings, result.vocabulary.counts)
    is_fixed = parameters.pinned.is_pinned if parameters.pinned else None
    state = snapshot.encode_state() if snapshot else None
    return SubwordFit(result.settings, result.vocabulary, matrix, is_fixed, state, sources)


def _spill_matrix(matrix: Matrix) -> RowSource:
    """Returns a copy in a temporary file, or in memory if that fails: a full disk must not lose the run."""
    try:
        return _TemporaryMatrix(matrix)
    except OSError, RankvecError:
        return matrix.copy()


class _TemporaryMatrix:
    """A matrix in a temporary file. Each access has its own mapping, so that no page stays resident."""

    def __init__(self, matrix: Matrix) -> None:
        self.shape = matrix.shape
        self._file = ScratchDirectory().create_file()
        weakref.finalize(self, _discard_file, self._file)
        self._file.writelines(matrix[block].tobytes() for block in iterate_row_blocks(matrix))
        self._file.flush()

    def __getitem__(self, rows: int | list[int] | slice) -> Matrix:
        return np.asarray(np.memmap(self._file, np.float32, "r", shape=self.shape)[rows])


def _discard_file(file: BinaryIO) -> None:
    with suppress(OSError):  # closing repeats a failed flush
        file.close()
