"""Creates the Model that `rankvec.train` returns from the state of a finished run."""

import numpy as np

from rankvec.formats.checkpoint_schema import get_vector_array_name
from rankvec.io.scratch import ScratchDirectory
from rankvec.model import Model
from rankvec.resources import get_usable_memory
from rankvec.training.checkpoint import RunSnapshot
from rankvec.training.parameters import Matrix


def create_model(snapshot: RunSnapshot) -> Model:
    """Copies the vectors into a contiguous matrix. The other arrays are views of those in `snapshot`."""
    state = snapshot.encode_state()
    arrays = snapshot.collect_arrays() | {get_vector_array_name(state): collect_vectors(snapshot)}
    return Model(snapshot.vocabulary.words, state, arrays)


def collect_vectors(snapshot: RunSnapshot) -> Matrix:
    """Returns a writable, contiguous copy of the final vectors."""
    shape = len(snapshot.vocabulary.words), snapshot.parameters.size
    if 4 * shape[0] * shape[1] > get_usable_memory():
        return _collect_vectors_on_disk(snapshot, shape)
    matrix, start = np.empty(shape, np.float32), 0
    for rows in snapshot.iterate_vector_blocks():
        matrix[start : start + len(rows)] = rows
        start += len(rows)
    return matrix


def _collect_vectors_on_disk(snapshot: RunSnapshot, shape: tuple[int, int]) -> Matrix:
    """Maps a temporary file, so that a run that fitted in memory does not fail after its last epoch."""
    directory = ScratchDirectory("the vectors")
    with directory.wrap_errors(), directory.create_file() as file:
        file.writelines(rows.tobytes() for rows in snapshot.iterate_vector_blocks())
        file.flush()
        return np.asarray(np.memmap(file, np.float32, "r+", shape=shape))
