"""The formats that `rankvec convert` writes, and the fit of n-grams to existing vectors."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from rankvec.display import format_flag_name
from rankvec.errors import SettingError
from rankvec.extras import require_extra
from rankvec.formats.vector_writer import write_glove_rows, write_vectors
from rankvec.io.location import Location
from rankvec.io.output_checks import check_outputs, check_overwrites, warn_if_text_is_named_binary
from rankvec.io.outputs import OutputGroup, open_output
from rankvec.model import Model, create_model_from_vectors, create_reduced_model, load_vectors
from rankvec.resources import get_usable_cores
from rankvec.vectors import Vectors
lazy from rankvec.formats.checkpoint_file import check_model_output
lazy from rankvec.formats.numpy_file import write_numpy_header, write_numpy_rows, write_word_lines
lazy from rankvec.formats.projector import write_projector_files
lazy from rankvec.settings import create_config
lazy from rankvec.subwords.dropped_words import fit_dropped_words
lazy from rankvec.subwords.fit import fit_subwords
lazy from rankvec.tasks.fasttext import export_fasttext
lazy from rankvec.tasks.floret import export_floret

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Conversion:
    """The arguments and flags of `rankvec convert`."""

    source: str
    target: str
    limit: int | None = None
    binary: bool | None = None
    metadata: str | None = None
    precision: str | None = None
    keep_outputs: bool | None = None
    subwords: bool | None = None
    minn: int | None = None
    maxn: int | None = None
    bucket: int | None = None


def _check_target(conversion: Conversion) -> None:
    check_outputs([conversion.target])


@dataclass(frozen=True)
class OutputFormat:
    # Writes the target's content to the stream. Any other file must be opened in the group.
    write: Callable[[BinaryIO, Vectors, Conversion, OutputGroup], None]
    check: Callable[[Conversion], None] = _check_target  # runs before the source is read
    suffixes: tuple[str, ...] = ()  # of a target that has this format without -format
    flags: tuple[str, ...] = ()  # those of FORMAT_FLAGS that it uses
    stores_subwords: bool = True
    keeps_dropped_words: bool = False  # `write` then applies -limit itself to vectors with subwords
    has_own_buckets: bool = False  # -bucket then applies to the target, not to the fit of -subwords


def _check_word2vec(conversion: Conversion) -> None:
    check_outputs([conversion.target, conversion.metadata])
    warn_if_text_is_named_binary(conversion.target, bool(conversion.binary))
    location = Location(conversion.target)
    if location.format_suffix == ".tsv" and conversion.metadata is None:
        logger.warning(
            "%s will be in word2vec's format; add -metadata FILE for the projector's TSV", location
        )


def _write_word2vec(stream: BinaryIO, vectors: Vectors, conversion: Conversion, group: OutputGroup) -> None:
    if conversion.metadata is None:
        write_vectors(stream, vectors.words, vectors.row_source, bool(conversion.binary), get_usable_cores())
    else:
        with open_output(conversion.metadata, group=group) as label_stream:
            write_projector_files(stream, label_stream, vectors.words, vectors.matrix, get_usable_cores())


def _write_glove(stream: BinaryIO, vectors: Vectors, conversion: Conversion, group: OutputGroup) -> None:
    write_glove_rows(stream, vectors.words, vectors.row_source, get_usable_cores())


def _get_words_path(conversion: Conversion) -> str:
    """Returns -metadata, or else the target with .words.txt for its suffixes .npy and of a compression."""
    if conversion.metadata is not None:
        return conversion.metadata
    location = Location(conversion.target, is_output=True)
    if location.is_output_stream():
        raise SettingError(f"the matrix goes to {location}, so -metadata must name the file for the words")
    suffixes = rf"(?i)(\.npy)?{re.escape(location.compression or '')}\Z"
    return re.sub(suffixes, ".words.txt", conversion.target, count=1)


def _check_numpy(conversion: Conversion) -> None:
    words_path = _get_words_path(conversion)
    check_overwrites([conversion.target, words_path], [conversion.source])
    check_outputs([conversion.target], supported_suffixes=[".npy"])
    check_outputs([words_path])


def _write_numpy(stream: BinaryIO, vectors: Vectors, conversion: Conversion, group: OutputGroup) -> None:
    with open_output(_get_words_path(conversion), group=group) as word_stream:
        write_word_lines(word_stream, vectors.words)
    write_numpy_header(stream, (len(vectors), vectors.size))
    write_numpy_rows(stream, vectors.row_source)


def _check_model(conversion: Conversion) -> None:
    check_model_output(conversion.target, flag="convert")


def _write_model(stream: BinaryIO, vectors: Vectors, conversion: Conversion, group: OutputGroup) -> None:
    model = vectors if isinstance(vectors, Model) else create_model_from_vectors(vectors)
    word_count = min(len(model), conversion.limit or len(model))
    precision = conversion.precision or model.precision
    keeps_outputs = conversion.keep_outputs
    if keeps_outputs and model.counts is None:
        raise SettingError("-keep-outputs 1 needs a model file that still has its counts and output vectors")
    if keeps_outputs is None:  # a model with a left context exists to recommend, which needs them
        keeps_outputs = precision == model.precision or model.settings.get("context") == "left"
    if word_count < len(model) or model.is_truncated or precision != model.precision or not keeps_outputs:
        table = model.subwords
        if table is not None and word_count < len(model):
            dropped_rows = model.row_source[word_count:]
            table = fit_dropped_words(table, model.words[word_count:], dropped_rows, get_usable_cores())
        model = create_reduced_model(model, word_count, table, precision, keeps_outputs)
    model.write_model(stream)


def _write_fasttext(stream: BinaryIO, vectors: Vectors, conversion: Conversion, group: OutputGroup) -> None:
    export_fasttext(stream, vectors)


def _check_floret(conversion: Conversion) -> None:
    require_extra("floret", "mmh3", "the format floret")
    _check_target(conversion)


def _write_floret(stream: BinaryIO, vectors: Vectors, conversion: Conversion, group: OutputGroup) -> None:
    export_floret(stream, vectors, conversion.bucket)


FORMAT_FLAGS = ("binary", "metadata", "precision", "keep_outputs")  # the flags that only some formats use
DEFAULT_FORMAT = "word2vec"
FORMATS = {
    "word2vec": OutputFormat(
        _write_word2vec, _check_word2vec, flags=("binary", "metadata"), stores_subwords=False
    ),
    "glove": OutputFormat(_write_glove, suffixes=(".glove",), stores_subwords=False),
    "numpy": OutputFormat(
        _write_numpy, _check_numpy, suffixes=(".npy",), flags=("metadata",), stores_subwords=False
    ),
    "model": OutputFormat(
        _write_model,
        _check_model,
        suffixes=(".model",),
        flags=("precision", "keep_outputs"),
        keeps_dropped_words=True,
    ),
    "fasttext": OutputFormat(_write_fasttext),
    "floret": OutputFormat(_write_floret, _check_floret, suffixes=(".floret",), has_own_buckets=True),
}


def select_format(target: str) -> str:
    """Returns the key of FORMATS that the suffix of `target` selects."""
    suffix = Location(target).format_suffix
    return next((name for name in FORMATS if suffix in FORMATS[name].suffixes), DEFAULT_FORMAT)


def check_suffix_format(output: str, command: str, supported_formats: list[str]) -> None:
    if (format_name := select_format(output)) not in supported_formats:
        raise SettingError(
            f"the suffix of -output means the format {format_name}, but {command} writes only "
            f"{' and '.join(supported_formats)}; use .txt, and then `rankvec convert`"
        )


def convert_vectors(conversion: Conversion, format_name: str | None = None) -> None:
    """Writes the source in one of FORMATS. Without `format_name`, the target's suffix selects it."""
    format_name = format_name or select_format(conversion.target)
    output_format = FORMATS[format_name]
    for name in FORMAT_FLAGS:
        if getattr(conversion, name) is not None and name not in output_format.flags:
            flag = format_flag_name(name)
            raise SettingError(f"the format {format_name} does not use {flag}; -format selects another")
    if conversion.binary and conversion.metadata is not None:
        raise SettingError("-metadata writes TSV, which does not combine with -binary 1")
    fit = _resolve_fit_flags(conversion, output_format)
    check_overwrites([conversion.target, conversion.metadata], [conversion.source])
    output_format.check(conversion)
    limit = None if fit.subwords and output_format.keeps_dropped_words else conversion.limit
    vectors = load_vectors(
        conversion.source, limit, limits_subword_models=not output_format.keeps_dropped_words
    )
    if fit.subwords:
        if isinstance(vectors, Model):  # the result of the fit is float32
            conversion = replace(conversion, precision=conversion.precision or vectors.precision)
        vectors = _add_subwords(vectors, fit)
        if not output_format.stores_subwords:
            logger.warning(
                "the format %s stores only the known words' vectors; "
                "-format model also stores the n-grams, which unknown words need",
                format_name,
            )
    with OutputGroup() as group, open_output(conversion.target, group=group) as stream:
        output_format.write(stream, vectors, conversion, group)


def _resolve_fit_flags(conversion: Conversion, output_format: OutputFormat) -> Conversion:
    """Validates the n-gram flags as `train` does, and returns `conversion` as it applies to the fit."""
    fit = conversion
    if output_format.has_own_buckets and conversion.bucket is not None:
        create_config(bucket=conversion.bucket)
        fit = replace(conversion, bucket=None)
    config = create_config(subwords=fit.subwords, minn=fit.minn, maxn=fit.maxn, bucket=fit.bucket)
    return replace(fit, subwords=config.subwords)


def _add_subwords(vectors: Vectors, conversion: Conversion) -> Vectors:
    """Modifies a writable `vectors.matrix`. An existing table is kept, because it is already mixed in."""
    if (table := vectors.subwords) is not None:
        stored_values = {"minn": table.min_length, "maxn": table.max_length, "bucket": table.bucket_count}
        for name, stored_value in stored_values.items():
            if (value := getattr(conversion, name)) not in (None, stored_value):
                raise SettingError(
                    f"-{name} {value} conflicts with {Location(conversion.source)}, "
                    f"which already has subwords with -{name} {stored_value}"
                )
        return vectors
    counts, outputs = (vectors.counts, vectors.output_matrix) if isinstance(vectors, Model) else (None, None)
    matrix = np.require(vectors.matrix, requirements="W")
    table = fit_subwords(
        vectors.words,
        matrix,
        counts,
        min_length=conversion.minn,
        max_length=conversion.maxn,
        bucket_count=conversion.bucket,
        thread_count=get_usable_cores(),
    )
    return create_model_from_vectors(Vectors(vectors.words, matrix, table), counts, outputs)
