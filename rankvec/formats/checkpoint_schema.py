"""The schema of a checkpoint: the records in `state.json`, and the arrays that each state requires.

The names in this module are the file format: renaming one breaks stored files. Internal classes are converted
to and from these records field by field, so their names are independent of the format.
"""

from typing import Any, NotRequired, TypedDict, TypeIs

from rankvec.settings import CONFIG_OPTIONS

type SettingValue = str | int | float | bool | None

# Each stored setting's key is its flag's name, with underscores for dashes. Every file has these keys. Any
# other declared option may be absent, because the file predates it, and then has its default.
REQUIRED_SETTING_KEYS = (
    *("encoding", "min_count", "max_vocab", "sample"),
    *("size", "window", "cbow", "negative", "hs", "context_weights", "vectors"),
    *("objective", "activation", "zolu_slope", "optimizer", "power", "pool"),
    *("epsilon", "max_trials", "rank_phi", "rank_rho"),
    *("iter", "alpha", "threads", "seed", "repeatable", "holdout", "freeze"),
)

ARRAY_TYPES = {
    "counts": "<i8",
    "earlier_counts": "<i8",
    "inputs": "<f4",
    "outputs": "<f4",
    "nodes": "<f4",
    "context_weights": "<f4",
    "written": "<f4",
    "is_pinned": "|b1",
    "subword_buckets": "<u4",
    "subword_matrix": "<f4",
    "subword_hashes": "<u4",
}
PRECISION_TYPES = {"float32": "<f4", "float16": "<f2", "int8": "|i1"}  # of the matrices of a reduced model
# Below float32, the matrix NAME has a float32 scale for each row, in the array NAME_scales.
SCALES_SUFFIX = "_scales"
MAX_CONTEXT_OFFSET = 1000  # `context_weights` has at most this many values for each side of the window


class StatsRecord(TypedDict):
    """The totals of the completed chunks of the current epoch."""

    chunks: int
    tokens: int
    examples: int
    trials: int
    loss: float


class PositionRecord(TypedDict):
    epoch: int  # the number of completed epochs
    tally: StatsRecord


class EpochRecord(TypedDict):
    """One line of the epoch log."""

    epoch: int
    loss: float
    rate: float
    words_per_second: float
    trials: float | None
    hit_rate_at_10: float | None
    mean_reciprocal_rank: float | None


class UpdateRecord(TypedDict):
    """The properties of the model that an -update run started from."""

    scale: float
    has_outputs: bool


class SubwordRecord(TypedDict):
    """The parameters of the n-gram table, and the lengths of its arrays."""

    min_length: int
    max_length: int
    bucket_count: int
    row_count: int
    hash_count: int


class ReductionRecord(TypedDict):
    """The properties of a model that was reduced for serving, and so cannot be trained further."""

    precision: str  # a key of PRECISION_TYPES
    settings: dict[str, Any]  # of its training run, or empty; with `has_outputs`, they add that run's inputs


class VectorsRecord(TypedDict):
    """The state of a model file that has vectors from another file, and no training run."""

    size: int
    has_counts: bool
    has_outputs: bool
    subwords: NotRequired[SubwordRecord]
    reduction: NotRequired[ReductionRecord]


class StateRecord(TypedDict):
    settings: dict[str, Any]  # a SettingValue for each of CONFIG_OPTIONS
    position: PositionRecord
    chunks_per_epoch: int
    corpus_digest: str
    simd_build: str
    epochs: list[EpochRecord]
    update: UpdateRecord | None
    pinned: bool | None  # true if the run must write some rows of `written` unchanged
    subwords: NotRequired[SubwordRecord]


type FileState = StateRecord | VectorsRecord


def has_run(state: FileState) -> TypeIs[StateRecord]:
    return "settings" in state


def get_reduction(state: FileState) -> ReductionRecord | None:
    return None if has_run(state) else state.get("reduction")


def get_precision(state: FileState) -> str:
    return reduction["precision"] if (reduction := get_reduction(state)) else "float32"


def get_format_version(state: FileState) -> int:
    """Returns the lowest format that can hold `state`.

    Format 2 adds subwords and files without a run, and format 3 adds reduced models.
    """
    if has_run(state):
        return 2 if state["settings"].get("subwords") else 1
    return 3 if "reduction" in state else 2


def parse_state(document: dict[str, Any]) -> FileState:
    """Converts the decoded JSON `document` to a record. A missing key raises KeyError."""
    state: FileState
    if "size" in document:
        state = VectorsRecord(
            size=document["size"], has_counts=document["has_counts"], has_outputs=document["has_outputs"]
        )
        if reduction := document.get("reduction"):
            state["reduction"] = _parse_reduction(reduction)
    else:
        state = _parse_run_state(document)
    if table := document.get("subwords"):
        state["subwords"] = SubwordRecord(
            min_length=table["min_length"],
            max_length=table["max_length"],
            bucket_count=table["bucket_count"],
            row_count=table["row_count"],
            hash_count=table["hash_count"],
        )
        is_in_range = all(type(value) is int and 0 <= value < 2**32 for value in state["subwords"].values())
        if not (is_in_range and table["bucket_count"]):
            raise ValueError(f"state.json has the invalid subword parameters {table}")
    return state


def _parse_reduction(document: dict[str, Any]) -> ReductionRecord:
    if document["precision"] not in PRECISION_TYPES:
        raise ValueError(f"state.json has the unknown precision {document['precision']!r}")
    return ReductionRecord(
        precision=document["precision"],
        settings=document["settings"] and _parse_settings(document["settings"]),
    )


def _parse_settings(document: dict[str, Any]) -> dict[str, Any]:
    settings = dict.fromkeys(CONFIG_OPTIONS.keys() - REQUIRED_SETTING_KEYS) | document
    if unknown_keys := settings.keys() - CONFIG_OPTIONS.keys():
        raise ValueError(f"state.json has the unknown setting {min(unknown_keys)}")
    return {key: settings[key] for key in CONFIG_OPTIONS}


def _parse_run_state(document: dict[str, Any]) -> StateRecord:
    return StateRecord(
        settings=_parse_settings(document["settings"]),
        position=document["position"],
        chunks_per_epoch=document["chunks_per_epoch"],
        corpus_digest=document["corpus_digest"],
        simd_build=document["simd_build"],
        epochs=document["epochs"],
        update=document["update"],
        pinned=document["pinned"],
    )


def is_finished(state: FileState) -> bool:
    """Whether the file is a model file: all epochs are complete, and the n-gram table, if any, is fitted."""
    if not has_run(state):
        return True
    settings = state["settings"]
    needs_fit = settings.get("subwords") and "subwords" not in state
    return state["position"]["epoch"] == settings["iter"] and not needs_fit


def has_final_blend(state: StateRecord) -> bool:
    """Whether the array `written` holds every word's vector, blended with output vectors or n-grams."""
    return is_finished(state) and (state["settings"]["vectors"] == "blend" or "subwords" in state)


def get_vector_array_name(state: FileState) -> str:
    """Returns the array with a finished run's vectors. With `is_pinned`, its other rows are in `inputs`."""
    return "written" if "written" in get_array_shapes(state, 0) else "inputs"


def get_array_shapes(state: FileState, word_count: int) -> dict[str, tuple[int, ...]]:
    """Returns the shape of each array that a checkpoint with this `state` contains, in file order."""
    if has_run(state):
        size, shapes = state["settings"]["size"], _get_run_array_shapes(state, word_count)
    else:
        size = state["size"]
        shapes = {
            "counts": state["has_counts"] and (word_count,),
            "outputs": state["has_outputs"] and (word_count, size),
            "written": (word_count, size),
        }
        if state["has_outputs"] and "reduction" in state and (settings := state["reduction"]["settings"]):
            shapes |= {"inputs": (word_count, size), "context_weights": _get_context_weights_shape(settings)}
    if table := state.get("subwords"):
        shapes |= {
            "subword_buckets": (table["row_count"],),
            "subword_matrix": (table["row_count"], size),
            "subword_hashes": (table["hash_count"],),
        }
    present_shapes = {name: shape for name, shape in shapes.items() if isinstance(shape, tuple)}
    if get_precision(state) != "float32":
        matrix_shapes = {name: shape for name, shape in present_shapes.items() if len(shape) == 2}
        present_shapes |= {name + SCALES_SUFFIX: shape[:1] for name, shape in matrix_shapes.items()}
    return present_shapes


def get_array_type(state: FileState, name: str) -> str:
    if name.endswith(SCALES_SUFFIX):
        return "<f4"
    is_matrix = len(get_array_shapes(state, 0)[name]) == 2
    return PRECISION_TYPES[get_precision(state)] if is_matrix else ARRAY_TYPES[name]


def _get_run_array_shapes(state: StateRecord, word_count: int) -> dict[str, object]:
    """The value of an absent array is not a tuple."""
    settings = state["settings"]
    matrix_shape = word_count, settings["size"]
    has_pinned_rows = bool(state["pinned"] and state["update"]) and not has_final_blend(state)
    return {
        "counts": (word_count,),
        "earlier_counts": state["update"] and (word_count,),
        "inputs": matrix_shape,
        "outputs": (settings["negative"] or settings["objective"] == "wordrank") and matrix_shape,
        "nodes": settings["hs"] and (word_count - 1, settings["size"]),
        "context_weights": _get_context_weights_shape(settings),
        "written": (has_final_blend(state) or has_pinned_rows) and matrix_shape,
        "is_pinned": has_pinned_rows and (word_count,),
    }


def _get_context_weights_shape(settings: dict[str, Any]) -> tuple[int] | None:
    is_learned = settings["context_weights"] == "learned"
    return (2 * min(settings["window"], MAX_CONTEXT_OFFSET),) if is_learned else None
