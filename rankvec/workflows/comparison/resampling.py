"""Trains on half-sample bootstrap resamples of a corpus.

A resample is a pair of disjoint samples, each with half the tokens of the smaller corpus. If both corpora
come from one source, all their samples have the same distribution, whatever the sizes of the corpora. The
distance within a pair is then the distance to expect between the corpora. Samples that are drawn with
replacement overlap, so they understate that distance, and they take twice as long to train.

Samples consist of long blocks of consecutive tokens, because the lines of one document are dependent.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from rankvec.corpus.dataset import Dataset
from rankvec.corpus.derived import LINE_END, TokenRows, iterate_token_rows, reduce_vocabulary
from rankvec.model import Model
from rankvec.settings import resolve_config
from rankvec.training.schedule import derive_seed
from rankvec.workflows.shared_corpus import SharedCorpus

MIN_BLOCKS_PER_SAMPLE, MAX_BLOCKS_PER_SAMPLE = 8, 32
MIN_BLOCK_LENGTH = 20_000  # several long articles; MIN_BLOCKS_PER_SAMPLE takes precedence


class Resampler:
    """Draws samples of equal size from each of `corpora`. Lengths count line ends as tokens."""

    def __init__(self, corpora: list[SharedCorpus], on_epoch: Callable[[], object]) -> None:
        self._corpora, self._on_epoch = corpora, on_epoch
        self._lengths = [sum(map(len, iterate_token_rows(corpus.dataset))) for corpus in corpora]
        sample_length = min(self._lengths) // 2
        self._blocks_per_sample = min(
            max(sample_length // MIN_BLOCK_LENGTH, MIN_BLOCKS_PER_SAMPLE), MAX_BLOCKS_PER_SAMPLE
        )
        self._block_length = sample_length // self._blocks_per_sample

    def train_resample(self, corpus_index: int, resample_index: int) -> Iterator[Model]:
        """Yields the model of each of the two samples. Each has its own vocabulary and seed."""
        corpus = self._corpora[corpus_index]
        config = resolve_config(corpus.options)
        seed = derive_seed(config.seed, corpus_index, resample_index)
        block_count = self._lengths[corpus_index] // self._block_length
        samples = np.random.default_rng(seed).choice(block_count, (2, self._blocks_per_sample), replace=False)
        for index, blocks in enumerate(samples.tolist()):
            with corpus.open_derived_corpus(self._iterate_blocks(corpus.dataset, set(blocks))) as sample:
                dataset = replace(sample.dataset, name=f"a sample of {corpus.dataset.name}")
                yield replace(sample, dataset=reduce_vocabulary(dataset, config)).train_model(
                    {"seed": derive_seed(seed, index)}, self._report_epoch
                )

    def _report_epoch(self, *_: object) -> None:
        self._on_epoch()

    def _iterate_blocks(self, dataset: Dataset, blocks: set[int]) -> Iterator[TokenRows]:
        """Yields the tokens of `blocks`. The end of a block also ends a line."""
        length, offset = self._block_length, 0
        for rows in iterate_token_rows(dataset):
            parts = []
            for block in range(offset // length, (offset + len(rows) - 1) // length + 1):
                if block in blocks:
                    start, end = block * length - offset, (block + 1) * length - offset
                    parts += [rows[max(start, 0) : end], np.full(int(end <= len(rows)), LINE_END, np.int32)]
            offset += len(rows)
            if parts:
                yield np.concatenate(parts)
