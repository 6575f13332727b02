"""Converts between the state of a training run and the records and arrays of a checkpoint file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus.vocabulary import Vocabulary
from rankvec.errors import RankvecError
from rankvec.formats.array_archive import ArrayBlocks, report_corruption, split_into_blocks
from rankvec.formats.checkpoint_file import CheckpointFile, write_checkpoint_file
from rankvec.formats.checkpoint_schema import (
    EpochRecord,
    StateRecord,
    get_array_shapes,
    has_final_blend,
    has_run,
    is_finished,
)
from rankvec.formats.epoch_log import Epoch
from rankvec.model import Model, map_model
from rankvec.settings import TrainConfig, create_config
from rankvec.training.parameters import Matrix, Parameters, PinnedVectors, create_parameters
from rankvec.training.rules.warm_start import WarmStartState
from rankvec.training.simd import select_simd_build
from rankvec.training.state import Position, TrainStats
from rankvec.training.trainer import Trainer


@dataclass(frozen=True)
class RunRecord:
    """The state of a run, except for its words and arrays."""

    settings: TrainConfig
    position: Position
    chunks_per_epoch: int
    corpus_digest: str
    simd_build: str
    epochs: Sequence[Epoch]  # the log of the completed epochs

    @property
    def is_finished(self) -> bool:
        return self.position.epoch == self.settings.iter


@dataclass(frozen=True, eq=False)
class RunSnapshot:
    """Everything that a checkpoint stores. It refers to the arrays of the run, and does not copy them."""

    record: RunRecord
    vocabulary: Vocabulary
    parameters: Parameters
    warm_start: WarmStartState | None

    def write_checkpoint(self, stream: BinaryIO) -> None:
        arrays = {name: split_into_blocks(array) for name, array in self.collect_arrays().items()}
        if self.has_final_vectors:
            arrays["written"] = ArrayBlocks(arrays["inputs"].shape, self.iterate_vector_blocks())
        write_checkpoint_file(stream, self.encode_state(), self.vocabulary.words, arrays)

    @property
    def has_final_vectors(self) -> bool:
        """Whether the array `written` consists of `iterate_vector_blocks`.

        It is stored because another processor would round a blend differently, and -freeze keeps every bit.
        """
        state = self.encode_state()
        return is_finished(state) and "written" in get_array_shapes(state, 0)

    def iterate_vector_blocks(self) -> Iterator[Matrix]:
        """Yields the vectors that the run writes, in consecutive blocks of rows."""
        blocks = self.parameters.iterate_vector_blocks(self.record.settings, self.vocabulary.counts)
        return (rows for _, rows in blocks)

    def collect_arrays(self) -> dict[str, NDArray[Any]]:
        """Returns the arrays under their stored names, except for `written` if `has_final_vectors`."""
        parameters, pinned = self.parameters, self.parameters.pinned
        arrays: dict[str, NDArray[Any] | None] = {
            "counts": self.vocabulary.counts,
            "earlier_counts": self.warm_start.earlier_counts if self.warm_start else None,
            **_get_trained_arrays(parameters),
        }
        if self.has_final_vectors:
            arrays["is_pinned"] = np.ones(len(parameters.inputs), np.bool_)
        elif pinned:
            arrays |= {"written": pinned.rows, "is_pinned": pinned.is_pinned}
        names = get_array_shapes(self.encode_state(), 0)
        return {name: array for name, array in arrays.items() if name in names and array is not None}

    def encode_state(self) -> StateRecord:
        record, warm_start, stats = self.record, self.warm_start, self.record.position.stats
        return {
            "settings": record.settings.get_option_values(),
            "position": {
                "epoch": record.position.epoch,
                "tally": {
                    "chunks": stats.chunk_count,
                    "tokens": stats.token_count,
                    "examples": stats.example_count,
                    "trials": stats.trial_count,
                    "loss": stats.loss,
                },
            },
            "chunks_per_epoch": record.chunks_per_epoch,
            "corpus_digest": record.corpus_digest,
            "simd_build": record.simd_build,
            "epochs": [_encode_epoch(epoch) for epoch in record.epochs],
            "update": {"scale": warm_start.vector_scale, "has_outputs": warm_start.has_outputs}
            if warm_start
            else None,
            "pinned": True if self.parameters.pinned else None,
        }


def take_snapshot(trainer: Trainer, epochs: Sequence[Epoch]) -> RunSnapshot:
    """The first access to `trainer.dataset.digest` is a collective operation of all processes."""
    dataset, chunk_count = trainer.dataset, trainer.schedule.chunks_per_epoch
    record = RunRecord(
        trainer.settings, trainer.position, chunk_count, dataset.digest, select_simd_build(), epochs
    )
    return RunSnapshot(record, dataset.vocabulary, trainer.model, trainer.warm_start)


def _get_trained_arrays(parameters: Parameters) -> dict[str, NDArray[np.float32]]:
    """Returns views of the arrays that training changes, without row padding, under their stored names."""
    arrays = {name: matrix[:, : parameters.size] for name, matrix in parameters.get_matrices().items()}
    if parameters.context_weights is not None:
        arrays["context_weights"] = parameters.context_weights
    return arrays


def _encode_epoch(epoch: Epoch) -> EpochRecord:
    return {
        "epoch": epoch.epoch,
        "loss": epoch.loss,
        "rate": epoch.rate,
        "words_per_second": epoch.words_per_second,
        "trials": epoch.trials,
        "hit_rate_at_10": epoch.hit_rate_at_10,
        "mean_reciprocal_rank": epoch.mean_reciprocal_rank,
    }


def _decode_epoch(record: EpochRecord) -> Epoch:
    return Epoch(
        record["epoch"],
        record["loss"],
        record["rate"],
        record["words_per_second"],
        record["trials"],
        record["hit_rate_at_10"],
        record["mean_reciprocal_rank"],
    )


def _decode_record(state: StateRecord) -> RunRecord:
    position = state["position"]
    stats = position["tally"]
    return RunRecord(
        create_config(**state["settings"]),  # the keys are flag names, which are public
        Position(
            position["epoch"],
            TrainStats(stats["chunks"], stats["tokens"], stats["examples"], stats["trials"], stats["loss"]),
        ),
        state["chunks_per_epoch"],
        state["corpus_digest"],
        state["simd_build"],
        [_decode_epoch(record) for record in state["epochs"]],
    )


class Checkpoint:
    """Restores a run from `file`, and takes ownership of it. Matrices are read and verified on demand."""

    def __init__(self, file: CheckpointFile) -> None:
        self.path = file.name
        self._file = file
        try:
            if not has_run(file.state):
                raise RankvecError(
                    f"{file.name} holds converted vectors and has no run to resume; use -update"
                )
            self._state = file.state
            with report_corruption(file.name):
                self.record = _decode_record(file.state)
                self.vocabulary = Vocabulary(file.words, file.read_array("counts"))
                self.warm_start = None
                if update := file.state["update"]:
                    earlier_counts = file.read_array("earlier_counts")
                    self.warm_start = WarmStartState(earlier_counts, update["scale"], update["has_outputs"])
        except BaseException:
            file.close()
            raise

    def close(self) -> None:
        self._file.close()

    def map_subword_model(self) -> Model | None:
        """Returns the stored model if it has an n-gram table."""
        return map_model(self._file) if "subwords" in self._state else None

    def read_rows(self, name: str, matrix: Matrix, rows: NDArray[np.int64] | None = None) -> None:
        """Copies the stored matrix `name` into `matrix`, or into these `rows` of it."""
        self._file.read_into(name, matrix, rows)

    def read_context_weights(self, parameters: Parameters) -> None:
        if parameters.context_weights is not None:
            self._file.read_into("context_weights", parameters.context_weights)

    def read_written_vectors(self) -> Matrix:
        """Returns the vectors that the run wrote, or would write if it ended at this checkpoint."""
        settings = self.record.settings
        if has_final_blend(self._state):
            return self._file.read_array("written")
        parameters = create_parameters(
            len(self.vocabulary.words), settings, scratch_row_count=0, initial_limit=0, seed=0
        )
        pinned = self.restore_parameters(parameters)
        return replace(parameters, pinned=pinned).finalize_vectors(settings, self.vocabulary.counts)

    def restore_parameters(self, parameters: Parameters) -> PinnedVectors | None:
        """Fills `parameters`, which have the stored shape. Returns the vectors to be written unchanged."""
        file = self._file
        for name, array in _get_trained_arrays(parameters).items():
            file.read_into(name, array)
        if has_final_blend(self._state):
            return PinnedVectors(np.ones(len(parameters.inputs), np.bool_), file.read_array("written"))
        if "is_pinned" not in file.array_shapes or self.warm_start is None:
            return None
        earlier_counts = None if self.warm_start.has_outputs else self.warm_start.earlier_counts
        return PinnedVectors(file.read_array("is_pinned"), file.read_array("written"), earlier_counts)
