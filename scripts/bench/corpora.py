"""Prepares each corpus as an uncompressed file in the work directory, named after its source."""

import lzma
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO

lazy import numpy as np

from bench import BenchError
from bench.baskets import write_training_baskets
from bench.workspace import Workspace

MILLION = 1_000_000
ITEM_BATCH_COUNT = 20  # each batch has a million distinct items


def prepare_main_corpus(workspace: Workspace) -> str:
    input_path = workspace.find_data_file("wiki-1.txt", "wiki-1.txt.xz", "text8")
    return workspace.ensure_file(input_path.name.removesuffix(".xz"), _concatenate_files, [input_path])


def unpack_corpus(workspace: Workspace, name: str, parts: list[str] | None = None) -> str:
    input_paths = [workspace.find_data_file(f"{part}.txt", f"{part}.txt.xz") for part in parts or [name]]
    return workspace.ensure_file(f"{name}.txt", _concatenate_files, input_paths)


def prepare_item_corpus(workspace: Workspace) -> str:
    return workspace.ensure_file(f"items-{ITEM_BATCH_COUNT}m.txt", _write_items, ITEM_BATCH_COUNT, MILLION)


def prepare_corpus(workspace: Workspace, name: str) -> Path:
    """Returns the path of the corpus that has the key `name` in CORPORA."""
    return workspace.work_directory / CORPORA[name](workspace)


@contextmanager
def open_corpus(path: Path) -> Iterator[BinaryIO]:
    try:
        with lzma.open(path) if path.suffix == ".xz" else path.open("rb") as stream:
            yield stream
    except (lzma.LZMAError, EOFError) as error:
        raise BenchError(f"cannot decompress {path}: {error}") from None


def _write_items(output_path: Path, batch_count: int, batch_size: int) -> None:
    """Writes lines of 20 tokens like item01234567. A batch mixes new items with as many Zipf-like repeats."""
    rng = np.random.default_rng(1)
    with output_path.open("wb") as output:
        for stop in range(batch_size, batch_count * batch_size + 1, batch_size):
            repeats = (stop ** rng.random(batch_size)).astype(np.int64) - 1
            items = rng.permutation(np.concatenate([np.arange(stop - batch_size, stop), repeats]))
            numbers = items * 61_803_399 % 10**8  # a bijection, so that ids are not in order of appearance
            text = np.tile(np.frombuffer(b"item00000000 ", np.uint8), (len(items), 1))
            for digit_index in range(8):
                text[:, -2 - digit_index] += (numbers // 10**digit_index % 10).astype(np.uint8)
            text[19::20, -1] = ord("\n")
            output.write(text.tobytes())


def _derive_corpus(
    suffix: str,
    write_file: Callable[[Path, Path], None],
    prepare_input: Callable[[Workspace], str] = prepare_main_corpus,
) -> Callable[[Workspace], str]:
    def prepare_derived_corpus(workspace: Workspace) -> str:
        input_path = workspace.work_directory / prepare_input(workspace)
        return workspace.ensure_file(f"{input_path.stem}-{suffix}.txt", write_file, input_path)

    return prepare_derived_corpus


def _unpack_baskets(workspace: Workspace) -> str:
    return unpack_corpus(workspace, "baskets")


def _concatenate_files(output_path: Path, input_paths: list[Path]) -> None:
    with output_path.open("wb") as output:
        for input_path in input_paths:
            with open_corpus(input_path) as stream:
                shutil.copyfileobj(stream, output)


def _write_first_million_tokens(output_path: Path, input_path: Path) -> None:
    text = input_path.read_bytes()
    first_excluded = next(islice(re.finditer(rb"\S+", text), MILLION, None), None)
    output_path.write_bytes(text[: first_excluded.start()] if first_excluded else text)


def _write_first_megabyte(output_path: Path, input_path: Path) -> None:
    with input_path.open("rb") as stream:
        text = stream.read(MILLION)
    output_path.write_bytes(text.rsplit(maxsplit=1)[0] + b"\n" if len(text) == MILLION else text)


def _write_three_word_lines(output_path: Path, input_path: Path) -> None:
    output_path.write_bytes(re.sub(rb"(\S+ \S+ \S+) ", rb"\1\n", input_path.read_bytes()))


def _write_single_line(output_path: Path, input_path: Path) -> None:
    output_path.write_bytes(input_path.read_bytes().replace(b"\n", b" "))


# Each function returns the name of its file in the work directory.
CORPORA: dict[str, Callable[[Workspace], str]] = {
    "main": prepare_main_corpus,
    "wiki-2": lambda workspace: unpack_corpus(workspace, "wiki-2"),
    "wiki-all": lambda workspace: unpack_corpus(workspace, "wiki-all", [f"wiki-{n}" for n in range(1, 5)]),
    "million-tokens": _derive_corpus("1m-tokens", _write_first_million_tokens),
    "megabyte": _derive_corpus("1mb", _write_first_megabyte),
    "three-word-lines": _derive_corpus("3-words", _write_three_word_lines),
    "one-line": _derive_corpus("one-line", _write_single_line),
    "all-baskets": _unpack_baskets,
    "baskets": _derive_corpus("training", write_training_baskets, _unpack_baskets),
}
