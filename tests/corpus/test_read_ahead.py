"""Reading on several threads gives one result, within bounds, and stops on a signal."""

import bz2
import gzip
import lzma
import os
import random
import signal
import threading
import time
from contextlib import closing
from unittest.mock import Mock

import pytest
from support.cli import CORPUS
from support.io import start_training

from rankvec import resources
from rankvec.corpus import read_ahead, reader
from rankvec.corpus.dataset import open_dataset
from rankvec.corpus.token_cache import TokenCache
from rankvec.errors import RankvecError
from rankvec.io.scratch import ScratchDirectory
from rankvec.settings import create_config

pytestmark = pytest.mark.usefixtures("working_directory")
COMPRESSORS_BY_SUFFIX = [(".gz", gzip.compress), ("", bytes), (".xz", lzma.compress), (".bz2", bz2.compress)]
TIMEOUT_SECONDS = 30  # only a failing test waits that long


@pytest.fixture(autouse=True)
def use_many_cores_and_small_blocks(monkeypatch):
    monkeypatch.setattr(resources, "get_usable_cores", lambda: 8)
    monkeypatch.setattr(reader, "BLOCK_BYTES", 701)
    yield
    for thread in threading.enumerate():
        if thread.name == "rankvec-reader":
            thread.join(TIMEOUT_SECONDS)
            assert not thread.is_alive()


def read_dataset(path, threads):
    with open_dataset(path, create_config(min_count=1, threads=threads)) as dataset:
        pages = b"".join(dataset.token_cache.iterate_pages())
        return dataset.vocabulary.words, dataset.occurrences.tolist(), dataset.row_of_id.tolist(), pages


@pytest.mark.parametrize("spill_bytes", [0, 5000, 1 << 30])
def test_any_number_of_threads_gives_the_token_cache_of_the_joined_text(
    working_directory, monkeypatch, spill_bytes
):
    monkeypatch.setattr(read_ahead, "MAX_SPILL_BYTES", spill_bytes)
    generator = random.Random(0)
    (working_directory / "parts").mkdir()
    with open("joined", "wb") as joined:
        for index, line_count in enumerate([2000, 300, 1500, 1, 0, 0, 900, 700, 1200]):
            text = b"".join(b"%d w%d x\n" % (generator.randrange(9999), index) for _ in range(line_count))
            suffix, compress = COMPRESSORS_BY_SUFFIX[index % len(COMPRESSORS_BY_SUFFIX)]
            (working_directory / f"parts/{index}{suffix}").write_bytes(compress(text))
            joined.write(text)
    expected = read_dataset("joined", 1)
    for threads in (1, 2, 3, 8):
        assert read_dataset("parts", threads) == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (gzip.compress(CORPUS * 9)[:-20], "cannot read parts/b.gz"),
        (gzip.compress(CORPUS + b"x" * (2**20 + 1)), f"parts/b.gz has a word .* at byte {len(CORPUS)}$"),
    ],
    ids=["truncated", "long word"],
)
def test_the_first_invalid_file_is_named_although_a_later_one_fails_sooner(
    working_directory, monkeypatch, data, message
):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 8000)
    (working_directory / "parts").mkdir()
    valid_data = gzip.compress(CORPUS * 20)
    for name, content in {"a.gz": valid_data, "b.gz": data, "c.gz": b"not gzip", "d.gz": valid_data}.items():
        (working_directory / "parts" / name).write_bytes(content)
    with pytest.raises(RankvecError, match=message):
        read_dataset("parts", 4)


def test_later_files_are_spilled_but_only_up_to_their_limit(monkeypatch):
    monkeypatch.setattr(read_ahead, "MAX_SPILL_BYTES", 50)
    # Blocks are on disk, in the queue, or in the reader's local variable.
    max_block_count = 50 + read_ahead.MAX_QUEUED_BLOCKS + 1
    blocks_read = {}
    at_limit = threading.Semaphore(0)

    def read_blocks(path):
        for number in range(1, 200):
            blocks_read[path] = number
            if number == max_block_count and path != "a.gz":
                at_limit.release()
            yield bytes([number])

    files = ["a.gz", "b.gz", "c.gz", "d.gz"]
    with closing(
        read_ahead.read_ahead(files, read_blocks, 3, ScratchDirectory(), threading.Semaphore(3))
    ) as texts:
        _, first = next(texts)
        assert at_limit.acquire(timeout=TIMEOUT_SECONDS) and at_limit.acquire(timeout=TIMEOUT_SECONDS)
        assert b"".join(first) == bytes(range(1, 200))
        assert blocks_read == {"a.gz": 199, "b.gz": max_block_count, "c.gz": max_block_count}
        assert [b"".join(blocks) for _, blocks in texts] == [bytes(range(1, 200))] * 3


@pytest.mark.parametrize("threads", [1, 2])
def test_concurrency_is_limited_to_the_thread_count(monkeypatch, threads):
    running_threads, concurrency_samples = set(), []

    def process_block():
        running_threads.add(threading.get_ident())
        time.sleep(0.001)  # lets the others run
        concurrency_samples.append(len(running_threads))
        running_threads.remove(threading.get_ident())
        return b"a b c\n"

    def scan_block(*arguments):
        process_block()
        return tokenizer.scan_block(*arguments)

    tokenizer = reader.Tokenizer()
    monkeypatch.setattr(reader, "Tokenizer", lambda _: Mock(wraps=tokenizer, scan_block=scan_block))
    with closing(TokenCache()) as token_cache:
        reader.read_corpus(
            ["a.gz", "b.gz", "c.gz"],
            token_cache,
            threads=threads,
            read_blocks=lambda _: (process_block() for _ in range(20)),
        )
    assert len(concurrency_samples) == 120 and max(concurrency_samples) <= threads


@pytest.mark.parametrize(("signal_number", "threads"), [(signal.SIGINT, 1), (signal.SIGTERM, 2)])
def test_a_signal_ends_a_run_whose_compressed_pipes_have_stalled(signal_number, threads):
    os.mkdir("pipes")
    os.mkfifo("pipes/a.gz")
    os.mkfifo("pipes/b.gz")
    with start_training("-train", "pipes", "-threads", threads) as process, open("pipes/a.gz", "wb") as pipe:
        pipe.write(gzip.compress(CORPUS * 100, 0)[:-100])  # more than a pipe holds, so reading has started
        pipe.flush()
        process.send_signal(signal_number)
        assert process.wait(TIMEOUT_SECONDS) == 128 + signal_number
        assert process.stderr.read() in (b"", b"rankvec: interrupted\n")
