"""The counters of a run, its position in the schedule, and the progress that it reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainStats:
    """Totals over a set of finished chunks."""

    chunk_count: int = 0
    token_count: int = 0  # of vocabulary words, before subsampling
    example_count: int = 0
    trial_count: int = 0  # of candidates that OptRank's searches examined
    loss: float = 0.0

    def __add__(self, other: TrainStats) -> TrainStats:
        return TrainStats(
            self.chunk_count + other.chunk_count,
            self.token_count + other.token_count,
            self.example_count + other.example_count,
            self.trial_count + other.trial_count,
            self.loss + other.loss,
        )


@dataclass(frozen=True)
class Position:
    """The point at which a run continues: the first `stats.chunk_count` chunks of `epoch` are trained."""

    epoch: int = 0  # from 0
    stats: TrainStats = TrainStats()


@dataclass(frozen=True)
class Progress:
    """A report on a running epoch. `loss` and `trials` are means over its finished chunks."""

    epoch: int  # from 1
    is_epoch_done: bool
    fraction_done: float  # of the whole run
    token_count: int  # since the run started or was resumed
    rate: float  # the current learning rate
    loss: float  # per example
    trials: float | None  # per search, if the objective is OptRank
