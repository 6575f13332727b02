"""Corrupt vector files give valid vectors or a one-line error. Worth running under sanitizers."""

import contextlib
import io
import os
import random
from functools import partial

import numpy as np

from rankvec.errors import RankvecError
from rankvec.formats._row_parse import RowError, parse_binary_rows, parse_text_rows
from rankvec.formats.vector_writer import write_vectors
from rankvec.model import load_vectors

ROUND_COUNT = int(os.environ.get("RANKVEC_FUZZ_ROUNDS", "2000"))
FRAGMENTS = [
    *(bytes([byte]) for byte in b" \t\n\r\0\x0b-+.eE09\xff"),
    *(b"\r\n", b"\xef\xbb\xbf", b"nan", b"1e999", b"1e-", b"9" * 25, b"\0\0\x80\x7f", b"2 2\n"),
]


def create_corrupt_file(seed):
    rng = random.Random(seed)
    shape = rng.randint(1, 6), rng.choice([1, 2, 3, 17])
    matrix = np.random.default_rng(seed).normal(size=shape) * 10.0 ** rng.choice([0, 0, -7, 5, 37])
    words = [rng.choice(["w", "é", "7", "\udcff"]) + str(row) for row in range(shape[0])]
    stream = io.BytesIO()
    write_vectors(stream, words, matrix.astype(np.float32), binary=rng.random() < 0.5)
    data = bytearray(stream.getvalue())
    if rng.random() < 0.2:
        del data[: data.index(b"\n") + 1]
    for _ in range(rng.randint(0, 3)):
        start = rng.randint(0, len(data))
        stop = start + rng.choice([0, 0, 1, 1, 5, len(data)])
        data[start:stop] = rng.choice([b"", rng.choice(FRAGMENTS), rng.randbytes(3), data[:start]])
    return bytes(data), shape[1]


def test_the_reader_returns_valid_vectors_or_raises(tmp_path):
    path = tmp_path / "vectors"
    loaded_count = 0
    for seed in range(ROUND_COUNT):
        path.write_bytes(create_corrupt_file(seed)[0])
        try:
            vectors = load_vectors(str(path), limit=2 if seed % 5 == 0 else None)
        except RankvecError as error:
            assert str(path) in str(error) and "\n" not in str(error), seed
        else:
            loaded_count += 1
            assert len(set(vectors.words)) == len(vectors.words) == len(vectors.matrix) > 0, seed
            assert np.isfinite(vectors.matrix).all() and all(vectors.words), seed
    assert 0.1 * ROUND_COUNT < loaded_count < 0.9 * ROUND_COUNT


def test_the_parsers_stay_inside_their_buffers():
    for seed in range(ROUND_COUNT):
        data, size = create_corrupt_file(seed)
        # Arrays of the exact length, unlike the reader's buffer, let a sanitizer detect an overread.
        rows = np.frombuffer(data.partition(b"\n")[2], np.uint8).copy()
        for parse in parse_text_rows, partial(parse_binary_rows, is_at_eof=True):
            words = []
            with contextlib.suppress(RowError):
                assert 0 <= parse(memoryview(rows), words, np.empty((4, size), np.float32)) <= len(rows), seed
            assert len(words) <= 4, seed
