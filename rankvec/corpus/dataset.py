"""A corpus that is ready for training: its vocabulary, its token cache, and the mapping between them."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rankvec.communicator import SINGLE_PROCESS, Communicator, check_same_value
from rankvec.corpus._pages import mark_paired_rows, split_holdout_lines
from rankvec.corpus._tokenizer import MAX_SENTENCE_LENGTH, Tokenizer
from rankvec.corpus.coverage import VocabularyCoverage, measure_coverage
from rankvec.corpus.reader import Sentences, read_corpus, read_sentences
from rankvec.corpus.shards import Shard
from rankvec.corpus.token_cache import TokenCache
from rankvec.corpus.vocabulary import Vocabulary, build_vocabulary, find_word_ids
from rankvec.errors import RankvecError, SettingError
from rankvec.io.inputs import list_files
from rankvec.io.location import Location
from rankvec.resources import get_usable_threads
from rankvec.settings import TrainConfig
from rankvec.threads import map_in_threads

logger = logging.getLogger(__name__)
type Corpus = str | os.PathLike[str] | Sentences
type VocabularySelection = tuple[Vocabulary, NDArray[np.int64]]  # with each word's id in the tokenizer, or -1
DIGEST_LENGTH = 64  # hexadecimal digits for each process
MAX_HOLDOUT_IDS = 500_000  # held-out token ids that stay in memory for scoring
WORDS_PER_MERGE_BATCH = 1 << 18  # from each process


@dataclass(frozen=True)
class LineLengths:
    longest: int
    typical: float  # the expected length of the line that contains a random token, as training splits it
    total: int


@dataclass(frozen=True, eq=False)
class Dataset:
    """With several processes, `token_cache` has this process's shard. All counts cover the whole corpus."""

    name: str
    vocabulary: Vocabulary
    token_cache: TokenCache
    row_of_id: NDArray[np.uint32]  # 0 for the words that are dropped
    occurrences: NDArray[np.int64]  # of each row in the token cache; `vocabulary.counts` may differ
    lines: LineLengths
    coverage: VocabularyCoverage
    communicator: Communicator = SINGLE_PROCESS
    holdout_rows: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))  # -1 ends a line
    threads: int | None = None  # for scans of the token cache

    @contextmanager
    def map_pages[Result](self, function: Callable[[bytes], Result]) -> Iterator[Iterator[Result]]:
        """Yields the results of `function` for consecutive batches of pages, computed on several threads."""

        def scan_batch(index: int) -> Result:
            return function(self.token_cache.read_batch(index))

        indices = range(self.token_cache.batch_count)
        with closing(map_in_threads(scan_batch, indices, get_usable_threads(self.threads))) as results:
            yield results

    def count_paired_words(self) -> int:
        """Returns the number of words that occur in a line with a different word of the vocabulary."""
        is_paired = np.zeros(len(self.occurrences), np.uint8)
        word_count = np.count_nonzero(self.occurrences[1:])
        with self.map_pages(lambda pages: mark_paired_rows(pages, self.row_of_id, is_paired)) as results:
            for _ in results:
                if np.count_nonzero(is_paired) == word_count:
                    break
        return int(np.count_nonzero(self.communicator.sum_arrays(is_paired.astype(np.int32))))

    @cached_property
    def digest(self) -> str:
        """Hashes the token ids, so moving or recompressing the corpus does not change the digest."""
        digest = hashlib.sha256(self.row_of_id.data)
        for pages in self.token_cache.iterate_pages():
            digest.update(pages)
        return self.communicator.gather_arrays(np.frombuffer(digest.digest(), np.uint8)).tobytes().hex()


@contextmanager
def open_dataset(
    corpus: Corpus,
    settings: TrainConfig,
    select_vocabulary: Callable[[Tokenizer, str], VocabularySelection] | None = None,
    on_read: Callable[[int], object] = lambda byte_count: None,
    communicator: Communicator = SINGLE_PROCESS,
) -> Iterator[Dataset]:
    """Reads a path or lists of tokens once. `select_vocabulary` replaces the default selection by count.

    Each process of `communicator` reads one shard of the corpus, and all get the same exact vocabulary.
    """
    with ExitStack() as stack:
        token_cache = stack.enter_context(closing(TokenCache()))
        name, shard_tokenizer, corpus_tokenizer = _count_corpus(
            corpus, token_cache, settings, on_read, communicator
        )
        if select_vocabulary is None:
            vocabulary, ids = build_vocabulary(corpus_tokenizer, settings, name)
        else:
            vocabulary, ids = select_vocabulary(corpus_tokenizer, name)
        check_same_value(communicator, "vocabulary", (len(vocabulary.words), vocabulary.token_count))
        lines = _measure_line_lengths(shard_tokenizer, communicator)
        coverage = measure_coverage(corpus_tokenizer.get_counts(ids), len(corpus_tokenizer) - 1, lines.total)
        if corpus_tokenizer is not shard_tokenizer:
            ids = find_word_ids(shard_tokenizer, vocabulary.words)
        id_count, occurrences = len(shard_tokenizer), shard_tokenizer.get_counts(ids)
        del shard_tokenizer, corpus_tokenizer  # the largest objects in memory until the model exists

        dataset = Dataset(
            name,
            vocabulary,
            token_cache,
            _invert_ids(ids, id_count),
            occurrences,
            lines,
            coverage,
            communicator,
        )
        del ids
        if settings.holdout:
            with closing(token_cache):
                dataset = split_holdout(dataset, settings.holdout, stack.enter_context(closing(TokenCache())))
        yield replace(
            dataset, occurrences=communicator.sum_arrays(dataset.occurrences), threads=settings.threads
        )


def _count_corpus(
    corpus: Corpus,
    token_cache: TokenCache,
    settings: TrainConfig,
    on_read: Callable[[int], object],
    communicator: Communicator,
) -> tuple[str, Tokenizer, Tokenizer]:
    """Fills `token_cache`. Returns the corpus's name, this process's word counts, and the whole corpus's."""
    process_count = communicator.process_count
    if not isinstance(corpus, str | bytes | os.PathLike):
        if process_count > 1:
            raise SettingError("a distributed run needs a path or URL, not lists of tokens")
        if settings.encoding:
            raise SettingError("-encoding applies to files, not to lists of tokens")
        tokenizer = read_sentences(corpus, token_cache, on_read, settings.threads)
        return "the corpus", tokenizer, tokenizer

    path = os.fsdecode(corpus)
    name, files = Location(path).name, list_files(path)
    if process_count == 1:
        tokenizer = read_corpus(files, token_cache, settings.encoding, on_read, threads=settings.threads)
        return name, tokenizer, tokenizer

    def on_shard_read(byte_count: int) -> None:
        communicator.poll_messages()
        on_read(byte_count)

    shard = Shard(files, settings.encoding, communicator.rank, process_count)
    check_same_value(communicator, f"files at {name}", shard.sizes)
    tokenizer = read_corpus(
        shard.files,
        token_cache,
        on_read=on_shard_read,
        threads=settings.threads,
        read_blocks=shard.read_blocks,
    )
    if not communicator.gather_arrays(np.array([token_cache.page_count])).all():
        raise RankvecError(
            f"{name} is too small to divide among {process_count} processes, "
            "which divide a compressed file or URL into blocks of 256 KiB"
        )
    return name, tokenizer, _merge_word_counts(tokenizer, shard.split_line_count, communicator)


def _merge_word_counts(tokenizer: Tokenizer, split_line_count: int, communicator: Communicator) -> Tokenizer:
    """Every process adds the words of all shards in the same order, and so builds the same table.

    `split_line_count` counts the shard boundaries inside a line. Each has added a line end, which has id 0.
    """
    merged = Tokenizer()
    max_word_count = communicator.gather_arrays(np.array([len(tokenizer)])).max()
    for start in range(0, max_word_count, WORDS_PER_MERGE_BATCH):
        stop = min(start + WORDS_PER_MERGE_BATCH, len(tokenizer))
        text, ids = tokenizer.join_words(start, stop), np.arange(start, stop, dtype=np.int64)
        counts = tokenizer.get_counts(ids) - split_line_count * (ids == 0)
        all_text = communicator.gather_arrays(np.frombuffer(text, np.uint8)).tobytes()
        merged.add_counts(all_text, communicator.gather_arrays(counts))
    return merged


def _measure_line_lengths(tokenizer: Tokenizer, communicator: Communicator) -> LineLengths:
    length_sum, square_sum = communicator.sum_arrays(
        np.array([tokenizer.line_length_sum, tokenizer.line_length_square_sum])
    )
    longest = communicator.gather_arrays(np.array([tokenizer.max_line_length])).max()
    typical = min(float(square_sum / max(length_sum, 1)), MAX_SENTENCE_LENGTH)
    return LineLengths(int(longest), typical, int(length_sum))


def _invert_ids(ids: NDArray[np.int64], id_count: int) -> NDArray[np.uint32]:
    """Inverts `ids`, each row's id or -1, into each id's row or 0."""
    row_of_id = np.zeros(id_count, np.uint32)
    row_of_id[ids[ids >= 0]] = np.flatnonzero(ids >= 0)
    return row_of_id


def split_holdout(dataset: Dataset, holdout_fraction: float, training_token_cache: TokenCache) -> Dataset:
    """Copies all but `holdout_fraction` of the lines to `training_token_cache`, and samples the rest."""
    communicator, occurrences = dataset.communicator, dataset.occurrences.copy()
    sampled_fraction = MAX_HOLDOUT_IDS / max(holdout_fraction * occurrences.sum(), MAX_HOLDOUT_IDS)
    samples = []
    for pages in dataset.token_cache.iterate_pages():
        kept_pages, holdout_ids = split_holdout_lines(pages, holdout_fraction)
        training_token_cache.append_pages(kept_pages)
        np.subtract.at(occurrences, dataset.row_of_id[holdout_ids], 1)
        samples += [
            holdout_ids[: int(np.ceil(sampled_fraction * len(holdout_ids)))].copy(),
            np.zeros(1, np.uint32),
        ]
    occurrences[0] = dataset.occurrences[0]
    ids = np.concatenate(samples)
    holdout_rows = communicator.gather_arrays(np.where(ids == 0, -1, dataset.row_of_id[ids].astype(np.int32)))
    word_count = np.count_nonzero(communicator.sum_arrays(dataset.occurrences))
    if untrained_count := word_count - np.count_nonzero(communicator.sum_arrays(occurrences)):
        logger.warning("%d words occur only in the held-out lines, so they stay untrained", untrained_count)
    return replace(
        dataset, token_cache=training_token_cache, occurrences=occurrences, holdout_rows=holdout_rows
    )
