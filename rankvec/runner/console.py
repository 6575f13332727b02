"""What a run prints: status lines, and its progress as a bar on a terminal or as a few lines elsewhere."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from rankvec.corpus.dataset import Dataset
from rankvec.formats.epoch_log import Epoch
from rankvec.io.location import redact_url
from rankvec.runner.reading_progress import PROGRESS_LEVEL as PROGRESS_LEVEL
from rankvec.runner.reading_progress import TOTALS_LEVEL as TOTALS_LEVEL
from rankvec.runner.reading_progress import show_reading_progress
from rankvec.training.state import Progress
lazy from rankvec.runner.progress_bar import ProgressBar

MAX_PROGRESS_LINES = 10  # some callers never read the pipe, which would block when it is full
BAR_DELAY_SECONDS = 0.001  # any delay hides the bar in a run that fails at once or is already finished
BAR_RESOLUTION = 1000
BAR_FORMAT = "{percentage:3.0f}%|{bar}| {remaining} left, {desc}"


class Console:
    """`level` is the value of -debug. Progress goes to standard error, and status lines to `write_line`."""

    def __init__(self, level: int = 0, write_line: Callable[[bytes], object] = lambda line: None) -> None:
        self._level = level
        self._write_line = write_line

    def print_start(self, corpus_path: str | None) -> None:
        if corpus_path is not None:
            self._write_line(os.fsencode(f"Starting training using file {redact_url(corpus_path)}"))

    def print_counts(self, dataset: Dataset, has_vocabulary_file: bool) -> None:
        """As in word2vec, the token count is a vocabulary file's total, and otherwise the corpus's."""
        vocabulary, coverage = dataset.vocabulary, dataset.coverage
        token_count = vocabulary.token_count if has_vocabulary_file else coverage.kept_token_count
        self.print_total(f"Vocab size: {len(vocabulary.words)}")
        self.print_total(f"Words in train file: {token_count}")
        if self._level >= TOTALS_LEVEL and coverage.dropped_word_count and sys.stderr is not None:
            print(f"Dropped from the vocabulary: {coverage.format_dropped_counts()}", file=sys.stderr)

    def print_subword_fit(self, word_count: int) -> None:
        if self._level >= PROGRESS_LEVEL and sys.stderr is not None:
            print(f"Fitting subwords to {word_count} words", file=sys.stderr)

    def print_total(self, line: str) -> None:
        if self._level >= TOTALS_LEVEL:
            self._write_line(os.fsencode(line))

    def show_reading_progress(self) -> AbstractContextManager[Callable[[int], object]]:
        return show_reading_progress(self._level)

    @contextmanager
    def show_training_progress(
        self, epoch_count: int, has_unlogged_scores: bool
    ) -> Iterator[tuple[Callable[[Progress], object], Callable[[Epoch], object]]]:
        """Yields the callbacks for progress and for each finished epoch.

        Held-out scores that no log records count as totals, so `has_unlogged_scores` lowers the level needed.
        """
        is_enabled = self._level >= (TOTALS_LEVEL if has_unlogged_scores else PROGRESS_LEVEL)
        start_time = time.monotonic()
        epochs_per_line = -(-epoch_count // MAX_PROGRESS_LINES)

        def print_epoch(epoch: Epoch) -> None:
            if is_enabled and (epoch_count - epoch.epoch) % epochs_per_line == 0:
                print(_format_epoch(epoch, epoch_count), file=sys.stderr)

        if not (is_enabled and sys.stderr.isatty()):
            yield lambda progress: None, print_epoch
            return
        with ProgressBar(
            total=BAR_RESOLUTION,
            bar_format=BAR_FORMAT,
            dynamic_ncols=True,
            miniters=0,
            delay=BAR_DELAY_SECONDS,
        ) as bar:

            def update_bar(progress: Progress) -> None:
                words_per_second = progress.token_count / (time.monotonic() - start_time)
                bar.set_description_str(_format_statistics(words_per_second, progress), refresh=False)
                bar.update(int(progress.fraction_done * BAR_RESOLUTION) - bar.n)

            def print_scores(epoch: Epoch) -> None:
                if epoch.hit_rate_at_10 is not None:
                    bar.write(_format_epoch(epoch, epoch_count), file=sys.stderr)

            yield update_bar, print_scores


def _format_statistics(words_per_second: float, state: Progress | Epoch) -> str:
    trials = "" if state.trials is None else f", trials {state.trials:.2f}"
    return f"{words_per_second / 1e6:.2f}M words/s, rate {state.rate:.4f}, loss {state.loss:.3f}{trials}"


def _format_epoch(epoch: Epoch, epoch_count: int) -> str:
    line = f"Epoch {epoch.epoch}/{epoch_count}: {_format_statistics(epoch.words_per_second, epoch)}"
    if epoch.hit_rate_at_10 is not None:
        line += f", hit rate at 10 {epoch.hit_rate_at_10:.4f}, MRR {epoch.mean_reciprocal_rank:.4f}"
    return line
