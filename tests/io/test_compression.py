"""A compressed file is read to its last byte or is an error, and is written with a checksum."""

import random
from pathlib import Path

import pytest
from support.cli import CORPUS, run_training
from support.io import COMPRESSORS, CORPUS_HALVES, read_input, write_output

from rankvec.corpus.shards import Shard
from rankvec.errors import RankvecError
from rankvec.io import compression

pytestmark = pytest.mark.usefixtures("working_directory")


def decompress_data(data, suffix):
    Path(f"data.{suffix}").write_bytes(data)
    return read_input(f"data.{suffix}")


@pytest.mark.parametrize("read_bytes", [1, 7, 1 << 16])
@pytest.mark.parametrize("padding_size", [0, 4, 8, 1000])
def test_xz_padding_is_skipped(monkeypatch, read_bytes, padding_size):
    monkeypatch.setattr(compression, "READ_BYTES", read_bytes)
    streams = [
        COMPRESSORS["xz"](text) + bytes(padding_size) for text in (CORPUS_HALVES[0], b"", CORPUS_HALVES[1])
    ]
    assert decompress_data(b"".join(streams), "xz") == CORPUS


def test_misaligned_xz_padding_is_an_error():
    with pytest.raises(RankvecError, match="has 3 bytes, not a multiple of 4"):
        decompress_data(bytes(3).join(map(COMPRESSORS["xz"], CORPUS_HALVES)), "xz")


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_corrupt_or_truncated_second_stream_is_an_error(suffix):
    first, second = map(COMPRESSORS[suffix], CORPUS_HALVES)
    assert decompress_data(first + second, suffix) == CORPUS
    corrupt_streams = [bytes([value]) + second[1:] for value in range(0, 256, 3) if value != second[0]]
    truncated_streams = [second[:size] for size in (*range(1, 20), *range(-12, 0))]
    for invalid_stream in [*corrupt_streams, *truncated_streams, b"appended text\n"]:
        with pytest.raises(RankvecError, match=f"^cannot read data.{suffix}: "):
            decompress_data(first + invalid_stream, suffix)


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_file_of_zero_bytes_is_an_error_but_empty_content_is_not(suffix):
    with pytest.raises(RankvecError, match=f"^cannot read data.{suffix}: it has 0 bytes"):
        decompress_data(b"", suffix)
    write_output(f"data.{suffix}", b"")
    assert read_input(f"data.{suffix}") == b""


def test_a_file_of_zero_bytes_in_a_corpus_directory_is_named(working_directory):
    files = ["parts/part-1.gz", "parts/part-2.gz"]
    (working_directory / "parts").mkdir()
    write_output(files[0], CORPUS)
    Path(files[1]).touch()
    assert b"cannot read parts/part-2.gz" in run_training("-train", "parts", expected_status=1).stderr
    assert files[1] in Shard(files, None, rank=1, process_count=2).files


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_flipped_bit_in_an_output_never_gives_other_data(suffix):
    generator = random.Random(0)
    content = generator.randbytes(2000)
    write_output(f"out.{suffix}", content)
    error_count = 0
    for _ in range(100):
        data = bytearray(Path(f"out.{suffix}").read_bytes())
        data[generator.randrange(len(data))] ^= 1 << generator.randrange(8)
        try:
            assert decompress_data(data, suffix) == content
        except RankvecError:
            error_count += 1
    assert error_count > 90
