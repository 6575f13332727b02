"""The complete result of training, and the loading of vector files and model files."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Any, BinaryIO, cast

import numpy as np
from numpy.typing import NDArray

from rankvec.errors import RankvecError, SettingError
from rankvec.formats.checkpoint_schema import (
    SCALES_SUFFIX,
    FileState,
    ReductionRecord,
    SettingValue,
    SubwordRecord,
    VectorsRecord,
    get_array_shapes,
    get_precision,
    get_reduction,
    get_vector_array_name,
    has_run,
    is_finished,
)
from rankvec.formats.signatures import FASTTEXT_MAGIC
from rankvec.io.inputs import open_input
from rankvec.io.location import Location
from rankvec.io.output_checks import ZIP_MAGIC, has_checkpoint_signature
from rankvec.io.outputs import open_output
from rankvec.vectors import Vectors, Word
lazy from rankvec.formats.array_archive import RowSource, split_into_blocks
lazy from rankvec.formats.checkpoint_file import (
    CheckpointFile,
    check_model_output,
    open_local_archive,
    open_streamed_checkpoint,
    write_checkpoint_file,
)
lazy from rankvec.formats.fasttext_file import read_fasttext_file
lazy from rankvec.formats.quantization import QuantizedMatrix, quantize_matrix
lazy from rankvec.formats.vector_reader import read_vectors
lazy from rankvec.search.recommender import Recommender
lazy from rankvec.subwords.fasttext_rows import compute_vectors
lazy from rankvec.subwords.quantized_table import QuantizedTable
lazy from rankvec.subwords.table import SubwordTable


class Model(Vectors):
    """Vectors with the rest of what training produced. `rankvec.train` and `rankvec.load` create it.

    `state` and `arrays` are the content of a finished checkpoint, as formats/checkpoint_schema.py defines
    it. The arrays may have more rows than there are `words`, if the model was loaded with a limit. The arrays
    of a loaded model are read-only, and their checksums are verified on first use. `subwords` adds an n-gram
    table to a `state` and `arrays` that have none. Below float32 precision, queries convert only the rows
    that they are reading, whereas `matrix` and `output_matrix` create float32 copies.
    """

    def __init__(
        self,
        words: list[str],
        state: FileState,
        arrays: Mapping[str, RowSource],
        subwords: SubwordTable | None = None,
    ) -> None:
        if subwords is not None:
            state = state.copy()
            state["subwords"], subword_arrays = _encode_subwords(subwords)
            arrays = {**arrays, **subword_arrays}
        self._words = words
        self._state = state
        self._stored_arrays = arrays
        self._arrays: dict[str, RowSource] = {
            name: QuantizedMatrix(array, arrays[name + SCALES_SUFFIX])
            if name + SCALES_SUFFIX in arrays
            else array
            for name, array in arrays.items()
        }
        self._vector_array = self._arrays[get_vector_array_name(state)]
        if "is_pinned" in arrays and not (is_pinned := arrays["is_pinned"][:]).all():
            self._vector_array = np.where(is_pinned[:, None], arrays["written"][:], arrays["inputs"][:])

    @cached_property
    def output_matrix(self) -> NDArray[np.float32] | None:
        """The output vector of each word, or None if the model was trained with `negative=0`."""
        return self._arrays["outputs"][: len(self)] if "outputs" in self._arrays else None

    @cached_property
    def counts(self) -> NDArray[np.int64] | None:
        """The occurrences of each word in all corpora, or None if the model comes from a vector file."""
        return self._arrays["counts"][: len(self)] if "counts" in self._arrays else None

    @property
    def settings(self) -> Mapping[str, SettingValue]:
        """The settings of the training run, under the keywords of `rankvec.train`. Empty without a run."""
        record = self._state if has_run(self._state) else get_reduction(self._state)
        return frozendict(record["settings"] if record else {})

    @property
    def precision(self) -> str:
        """The type in which the matrices are stored: "float32", "float16" or "int8"."""
        return get_precision(self._state)

    @property
    def size(self) -> int:
        return int(self._vector_array.shape[1])

    @property
    def row_source(self) -> RowSource:
        if self.precision == "float32":
            return self.matrix
        return replace(cast(QuantizedMatrix, self._vector_array), row_count=len(self))

    @property
    def is_truncated(self) -> bool:
        """Whether the model was loaded with a limit that omits words."""
        return len(self) < self._vector_array.shape[0]

    @cached_property
    def recommender(self) -> Recommender:
        # A score from the final vectors in place of the input vectors would rank other items first.
        if "inputs" not in self._arrays and ("outputs" in self._arrays or self.settings.get("negative")):
            raise RankvecError(
                "the model cannot score items, because convert omitted its trained vectors; use the file "
                "that it was converted from, or convert that with -keep-outputs 1 and without -subwords"
            )
        return Recommender(self._word_index, self._arrays, self.settings)

    def recommend_items(
        self,
        histories: Iterable[Sequence[Word]],
        top: int = 10,
        *,
        include_seen: bool = False,
        candidates: Iterable[Word] | None = None,
    ) -> list[list[tuple[str, float]]]:
        """Returns the `top` items and their scores for each history, which lists items from oldest to newest.

        A history's own items are omitted unless `include_seen` is set. `candidates` limits the ranked items.
        """
        return list(self.recommender.iterate_recommendations(histories, top, include_seen, candidates))

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Writes a model file. It replaces an existing file only if that is a model file or is empty."""
        if self.is_truncated:
            raise SettingError(
                f"this model has only the first {len(self)} of {self._vector_array.shape[0]} words; "
                "load it without a limit for save_model, or write its vectors with save"
            )
        name = os.fspath(path)
        check_model_output(name)
        with open_output(name) as stream:
            self.write_model(stream)

    def write_model(self, stream: BinaryIO) -> None:
        """Writes the content of a model file. The model must not be truncated."""
        arrays = {name: split_into_blocks(array) for name, array in self._stored_arrays.items()}
        write_checkpoint_file(stream, self._state, self.words, arrays)

    @cached_property
    def _subwords(self) -> SubwordTable | None:  # type: ignore[override]
        if (record := self._state.get("subwords")) is None:
            return None
        matrix, is_float32 = self._arrays["subword_matrix"], self.precision == "float32"
        return (SubwordTable if is_float32 else QuantizedTable)(
            record["min_length"],
            record["max_length"],
            record["bucket_count"],
            self._arrays["subword_buckets"][:],
            matrix[:] if is_float32 else cast(NDArray[np.float32], matrix),
            self._arrays["subword_hashes"][:],
        )

    @cached_property
    def _matrix(self) -> NDArray[np.float32]:  # type: ignore[override]
        return self._vector_array[: len(self)]

    def _read_rows(self, rows: int | list[int]) -> NDArray[np.float32]:
        return self._vector_array[rows]


def _encode_subwords(table: SubwordTable) -> tuple[SubwordRecord, dict[str, NDArray[Any]]]:
    record = SubwordRecord(
        min_length=int(table.min_length),
        max_length=int(table.max_length),
        bucket_count=int(table.bucket_count),
        row_count=len(table.buckets),
        hash_count=len(table.known_hashes),
    )
    return record, {
        "subword_buckets": table.buckets,
        "subword_matrix": table.matrix,
        "subword_hashes": table.known_hashes,
    }


def create_model_from_vectors(
    vectors: Vectors, counts: RowSource | None = None, output_matrix: RowSource | None = None
) -> Model:
    """Returns a Model without a training run, which shares the arrays and the n-gram table of `vectors`."""
    state = VectorsRecord(
        size=vectors.size, has_counts=counts is not None, has_outputs=output_matrix is not None
    )
    arrays = {"counts": counts, "outputs": output_matrix, "written": vectors.matrix}
    present_arrays = {name: array for name, array in arrays.items() if array is not None}
    return Model(vectors.words, state, present_arrays, vectors.subwords)


def create_reduced_model(
    model: Model, word_count: int, subwords: SubwordTable | None, precision: str, keeps_outputs: bool
) -> Model:
    """Returns a model for serving, with the first `word_count` words and the n-gram table `subwords`.

    `keeps_outputs` retains the arrays that only recommendations use: the counts and the trained parameters.
    """
    sources = (model._arrays if keeps_outputs else {}) | {"written": model._vector_array}
    state = VectorsRecord(
        size=model.size,
        has_counts="counts" in sources,
        has_outputs="outputs" in sources,
        reduction=ReductionRecord(precision=precision, settings=dict(model.settings)),
    )
    shapes = get_array_shapes(state, word_count)
    arrays = {
        name: sources[name][: shape[0]] for name, shape in shapes.items() if not name.endswith(SCALES_SUFFIX)
    }
    if subwords is not None:
        state["subwords"], subword_arrays = _encode_subwords(subwords)
        arrays |= subword_arrays
    if precision != "float32":
        for name in [name for name, array in arrays.items() if len(array.shape) == 2]:
            arrays[name], arrays[name + SCALES_SUFFIX] = quantize_matrix(arrays[name], precision)
    return Model(model.words[:word_count], state, arrays)


def load_vectors(path: str, limit: int | None = None, *, limits_subword_models: bool = True) -> Vectors:
    """Loads a vector file, or a model file as a Model, from a path, URL or pipe.

    `limit` caps the rows, but those of a file with an n-gram table only if `limits_subword_models` is set.
    """
    if limit is not None and limit < 1:
        raise SettingError(f"the limit on rows must be at least 1, not {limit}")
    subword_model_limit = limit if limits_subword_models else None
    source = _open_source(path, limit, subword_model_limit)
    if isinstance(source, Vectors):
        return source
    with closing(source):
        state = source.state
        if has_run(state) and not is_finished(state):
            raise RankvecError(
                f"{source.name} holds an unfinished run, with {state['position']['epoch']} of "
                f"{state['settings']['iter']} epochs complete; finish it with train -resume"
            )
        return map_model(source, subword_model_limit if "subwords" in state else limit)


def map_model(file: CheckpointFile, limit: int | None = None) -> Model:
    """Returns the model in a finished `file`. It remains valid after the file is closed."""
    return Model(file.words if limit is None else file.words[:limit], file.state, file.map_arrays())


def open_vectors_or_checkpoint(path: str) -> Vectors | CheckpointFile:
    """Opens a file for -update. Returns a CheckpointFile only for a file with a training run."""
    source = _open_source(path, None, None)
    if isinstance(source, Vectors) or has_run(source.state):
        return source
    with closing(source):
        source.check_trainable()
        return map_model(source)


def _open_source(path: str, limit: int | None, subword_model_limit: int | None) -> Vectors | CheckpointFile:
    """Detects the format from the content, reading a stream only once."""
    location = Location(path)
    if has_checkpoint_signature(location):
        return open_local_archive(path)
    with open_input(path) as stream:
        if stream.peek().startswith(ZIP_MAGIC):
            return open_streamed_checkpoint(stream, location.name)
        if stream.peek().startswith(FASTTEXT_MAGIC):
            content = read_fasttext_file(stream, location)
            return Vectors(*compute_vectors(content, location.name, subword_model_limit))
        return Vectors(*read_vectors(stream, location, limit))
