"""Fixtures and helpers that drive the kernels directly."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from rankvec.corpus.dataset import open_dataset
from rankvec.settings import create_config
from rankvec.training._processor import get_supported_builds
from rankvec.training.context_trainer import ContextTrainer
from rankvec.training.packing import RowPacker
from support.corpora import write_lines


@pytest.fixture(params=get_supported_builds())
def build(request, monkeypatch):
    monkeypatch.setenv("RANKVEC_SIMD", request.param)


@pytest.fixture
def open_trainer(tmp_path):
    @contextmanager
    def open_with_lines(lines, **flags):
        """Yields a trainer whose initial scores cover the whole range of both activations."""
        settings = create_config(
            **{"size": 20, "window": 3, "sample": 0, "min_count": 1, "threads": 1} | flags
        )
        with open_dataset(write_lines(tmp_path / "corpus.txt", lines), settings) as dataset:
            trainer = ContextTrainer(dataset, settings)
            random = np.random.default_rng(1)
            for matrix in (trainer.model.inputs, trainer.model.outputs, trainer.model.nodes):
                if matrix is not None:
                    matrix[:, : settings.size] = random.normal(
                        0, 2 / settings.size**0.25, (len(matrix), settings.size)
                    )
            yield trainer

    return open_with_lines


def override_config(trainer, **config):
    trainer.plan = replace(trainer.plan, config=replace(trainer.plan.config, **config))


@contextmanager
def pack_model(trainer, unit):
    """Inside the context, new workers of `trainer` train on packed rows."""
    model, packer = trainer.model, RowPacker(trainer.model, unit, thread_count=1)
    with packer.pack_rows():
        trainer.model = packer.packed_model
        yield
        trainer.model = model


def train_page(trainer, worker, seed, rate):
    worker.load_chunk(trainer.dataset.token_cache.read_pages([0]), seed, rate, rate)
    worker.train_chunk()
    return worker.stats


def train_with_observer(trainer, rate, seed=5):
    """Trains once on the whole corpus. Returns the chunk's stats, and the random choices of each block."""
    events = []
    worker = trainer.create_kernel_worker(
        lambda is_path, first, count: events.append((is_path, first, worker.inspect_block(first, count)))
    )
    assert trainer.dataset.token_cache.page_count == 1
    return train_page(trainer, worker, seed, rate), events
