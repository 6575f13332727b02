"""Writes a vector for each line of a text, as a NumPy matrix or a vector file."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import BinaryIO

from rankvec.corpus._line_tokens import index_lines
from rankvec.corpus._tokenizer import Tokenizer
from rankvec.corpus.line_batches import CountedLines
from rankvec.errors import RankvecError, SettingError
from rankvec.formats.numpy_file import NUMPY_SUFFIX, write_numpy_header, write_numpy_rows
from rankvec.formats.token_escapes import escape_token, unescape_token
from rankvec.formats.vector_writer import write_header, write_rows
from rankvec.io.inputs import check_one_reads_stdin, list_files
from rankvec.io.output_checks import check_outputs, check_outside_corpus, warn_if_text_is_named_binary
from rankvec.model import load_vectors
from rankvec.search.embedding import EmbeddingCounts, TokenBatch
from rankvec.settings import create_config
from rankvec.tasks.conversion import check_suffix_format, select_format

_IDS_PER_BATCH = 4096
_SAMPLE_BYTES = 1 << 16


@dataclass(frozen=True, kw_only=True)
class EmbedOptions:
    """The arguments and flags of `rankvec embed`."""

    vectors: str
    documents: str
    output: str
    ids: str | None = None
    binary: bool = False
    encoding: str | None = None
    threads: int | None = None

    @property
    def writes_numpy(self) -> bool:
        return select_format(self.output) == "numpy"


def check_embed_options(options: EmbedOptions) -> None:
    check_suffix_format(options.output, "embed", ["word2vec", "numpy"])
    if options.writes_numpy and (options.ids is not None or options.binary):
        flag = "-binary" if options.binary else "-ids"
        raise SettingError(
            f"{flag} needs a vector file as -output; a .npy file has only the lines' rows, in order"
        )
    create_config(encoding=options.encoding)  # validates the encoding as training does
    check_one_reads_stdin(
        [("the vectors", options.vectors), ("the documents", options.documents), ("-ids", options.ids)]
    )
    inputs = [options.vectors, options.ids, *list_files(options.documents)]
    check_outputs([options.output], inputs, supported_suffixes=[NUMPY_SUFFIX])
    check_outside_corpus([options.output], options.documents)
    warn_if_text_is_named_binary(options.output, options.binary)


def write_document_vectors(
    stream: BinaryIO,
    options: EmbedOptions,
    on_progress: Callable[[int, int], object],
    check_sample: Callable[[Tokenizer, str], object],
) -> EmbeddingCounts:
    """`on_progress` receives the number of written documents and their total.

    `check_sample` receives the word counts of the first documents, and the documents' path.
    """
    try:
        vectors = load_vectors(options.vectors)
    except RankvecError as error:
        raise RankvecError(f"cannot load the vectors (the first argument): {error}") from error
    with ExitStack() as stack:
        # Both formats start with the number of rows.
        lines = stack.enter_context(closing(CountedLines(options.documents, options.encoding)))
        if not lines.line_count:
            raise RankvecError(f"{lines.name} has no lines")
        keys: Iterator[str] = map(str, count(1))
        if options.ids is not None:
            id_lines = stack.enter_context(closing(CountedLines(options.ids, options.encoding)))
            if (id_count := sum(1 for _ in _iterate_ids(id_lines))) != lines.line_count:
                raise RankvecError(
                    f"{id_lines.name} has {id_count} ids, but {lines.name} has {lines.line_count} lines; "
                    "-ids needs one id for each line, without a header"
                )
            keys = (escape_token(unescape_token(text)) for text in _iterate_ids(id_lines))
        (write_numpy_header if options.writes_numpy else write_header)(
            stream, (lines.line_count, vectors.size)
        )
        totals = EmbeddingCounts()
        texts = lines.iterate_batches(vectors.embedder.max_batch_size)
        first_text = next(texts)
        check_sample(_count_words(first_text[:_SAMPLE_BYTES]), options.documents)
        results = vectors.embedder.embed_batches(
            chain([first_text], texts), lambda text: TokenBatch(*index_lines(text)), options.threads
        )
        for rows, counts in stack.enter_context(closing(results)):
            if options.writes_numpy:
                write_numpy_rows(stream, rows)
            else:
                write_rows(stream, list(islice(keys, len(rows))), rows, options.binary)
            totals.add_counts(counts)
            on_progress(totals.document_count, lines.line_count)
    return totals


def _count_words(text: bytes) -> Tokenizer:
    tokenizer = Tokenizer()
    tokenizer.append_block(tokenizer.scan_block(b"", text, len(text)), True)
    tokenizer.finish_corpus()
    return tokenizer


def _iterate_ids(lines: CountedLines) -> Iterator[str]:
    """Yields the lines that are not blank, without the whitespace around them."""
    for batch in lines.iterate_batches(_IDS_PER_BATCH):
        yield from filter(None, map(str.strip, batch.decode(errors="surrogateescape").split("\n")))
