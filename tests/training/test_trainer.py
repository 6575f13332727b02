"""The epoch loop's handling of signals, checkpoints and failures, with an objective that trains nothing."""

import signal
import threading
import time

import pytest

from rankvec import signals
from rankvec.corpus.dataset import open_dataset
from rankvec.errors import RankvecError
from rankvec.settings import create_config
from rankvec.training.parallel import synchronizers
from rankvec.training.parallel.worker_pools import LockFreeWorkerPool
from rankvec.training.parameters import create_parameters
from rankvec.training.schedule import Schedule
from rankvec.training.state import TrainStats
from rankvec.training.trainer import Trainer

CHUNKS_PER_EPOCH = 4
TIMEOUT_SECONDS = 20
ALL_CHUNKS = [(epoch, index) for epoch in range(2) for index in range(CHUNKS_PER_EPOCH)]


class IndexSchedule(Schedule):
    def get_chunk(self, epoch, index):
        return epoch, index


class RecordingTrainer(Trainer):
    """Is its only worker. It blocks in `blocking_chunk` until `release` is set."""

    thread_count, loss, blocking_chunk = 1, 1.0, None

    def __init__(self, dataset, settings):
        super().__init__(dataset, settings)
        self.model = create_parameters(3, settings, 0, 0, 0)
        self.schedule = IndexSchedule(settings, CHUNKS_PER_EPOCH)
        self.chunks, self.release = [], threading.Event()

    def create_worker_pool(self):
        return LockFreeWorkerPool([self])

    def has_diverged(self, epoch_stats):
        return epoch_stats.loss > 10 * epoch_stats.example_count

    def train_chunk(self, chunk):
        self.chunks.append(chunk)
        if chunk == self.blocking_chunk:
            assert self.release.wait(TIMEOUT_SECONDS)
        return TrainStats(1, 1, 1, loss=self.loss)

    def stop(self):
        self.release.set()


class RecordingSaver:
    def __init__(self, trainer, is_always_due=False):
        self.trainer, self.is_always_due, self.saves = trainer, is_always_due, []

    def is_due(self, is_epoch_done):
        return self.is_always_due

    def save_checkpoint(self, cause="due"):
        self.saves.append((cause, self.trainer.position.epoch, self.trainer.position.stats.chunk_count))

    def save_on_signal(self):
        self.save_checkpoint("signal")


@pytest.fixture
def trainer(monkeypatch):
    monkeypatch.setattr(synchronizers, "REPORT_INTERVAL_SECONDS", 0.001)
    settings = create_config(size=4, iter=2, min_count=1)
    with open_dataset([["a", "b"]], settings) as dataset:
        yield RecordingTrainer(dataset, settings)


def send_sigints(count):
    for _ in range(count):
        signal.raise_signal(signal.SIGINT)
        time.sleep(0.002)


def run_with_sigints(trainer, saver, sigint_count):
    """Sends the signals while the second chunk is in progress."""
    trainer.blocking_chunk = (0, 1)

    def send_signals(progress):
        if trainer.blocking_chunk in trainer.chunks and not trainer.release.is_set():
            send_sigints(sigint_count)
            trainer.release.set()

    with pytest.raises(KeyboardInterrupt):
        trainer.train_epochs(send_signals, saver)


def test_a_checkpoint_after_every_chunk_neither_skips_nor_repeats_a_chunk(trainer):
    saver, reports = RecordingSaver(trainer, is_always_due=True), []
    trainer.train_epochs(reports.append, saver)
    assert trainer.chunks == ALL_CHUNKS
    assert saver.saves == [("due", *position) for position in [*ALL_CHUNKS[1:], (2, 0)]]
    assert [report.token_count for report in reports if report.is_epoch_done] == [4, 8]


def test_ctrl_c_saves_after_the_chunk_in_progress(trainer):
    saver = RecordingSaver(trainer)
    run_with_sigints(trainer, saver, 1)
    assert saver.saves == [("signal", 0, 2)]
    trainer.train_epochs()
    assert trainer.chunks == ALL_CHUNKS


def test_a_second_ctrl_c_aborts_the_chunk_and_saves_nothing(trainer, monkeypatch):
    monkeypatch.setattr(signals, "SIGINT_DEBOUNCE_SECONDS", 0.001)
    saver = RecordingSaver(trainer)
    run_with_sigints(trainer, saver, 2)
    assert saver.saves == [] and trainer.chunks == ALL_CHUNKS[:2]


@pytest.mark.parametrize(
    ("sigint_count", "expected_saves"), [(1, [("due", 0, 1), ("signal", 0, 1)]), (2, [])]
)
def test_only_a_second_ctrl_c_aborts_a_save(trainer, monkeypatch, sigint_count, expected_saves):
    monkeypatch.setattr(signals, "SIGINT_DEBOUNCE_SECONDS", 0.001)

    class InterruptedSaver(RecordingSaver):
        def save_checkpoint(self, cause="due"):
            send_sigints(sigint_count if cause == "due" else 0)
            super().save_checkpoint(cause)

    saver = InterruptedSaver(trainer, is_always_due=True)
    with pytest.raises(KeyboardInterrupt):
        trainer.train_epochs(saver=saver)
    assert saver.saves == expected_saves


def test_ctrl_c_interrupts_an_epoch_callback_and_saves(trainer):
    saver, finished_callbacks = RecordingSaver(trainer), []

    def interrupt_after_epoch(progress):
        if progress.is_epoch_done:
            signal.raise_signal(signal.SIGINT)
            finished_callbacks.append(progress)

    with pytest.raises(KeyboardInterrupt):
        trainer.train_epochs(interrupt_after_epoch, saver)
    assert finished_callbacks == [] and saver.saves == [("signal", 0, CHUNKS_PER_EPOCH)]


@pytest.mark.parametrize(("loss", "chunk_count"), [(float("nan"), 1), (11.0, CHUNKS_PER_EPOCH)])
def test_divergence_stops_the_run_and_saves_nothing(trainer, loss, chunk_count):
    trainer.loss, saver = loss, RecordingSaver(trainer)
    with pytest.raises(RankvecError, match="diverged"):
        trainer.train_epochs(saver=saver)
    assert saver.saves == [] and len(trainer.chunks) == chunk_count
