"""Prepares the corpora as uncompressed files in the work directory. Quick mode uses short prefixes."""

from pathlib import Path

from bench import corpora as bench_corpora
from bench.workspace import Workspace

PART_BYTES = 94_000_000
QUICK_PART_BYTES = 1_000_000  # in a shorter prefix of wiki-1, "meat" is below -min-count
# Each corpus's length in parts, at full size and in the quick mode.
CORPORA = {"main": (1, 1), "double": (2, 2), "quadruple": (4, 4), "slice": (1 / 16, 1 / 4)}


def get_expected_bytes(corpus: str, quick: bool) -> int:
    return int(CORPORA[corpus][quick] * (QUICK_PART_BYTES if quick else PART_BYTES))


def prepare_corpus(workspace: Workspace, corpus: str, quick: bool) -> str:
    """Returns the file's name, which identifies its source."""
    parts = [f"wiki-{number}" for number in range(1, max(1, int(CORPORA[corpus][0])) + 1)]
    if quick:
        fallback = ["text8"] if len(parts) == 1 else []
        input_paths = [workspace.find_data_file(f"{part}.txt", f"{part}.txt.xz", *fallback) for part in parts]
        name = f"{input_paths[0].name.partition('.')[0]}-quick-{corpus}.txt"
        return workspace.ensure_file(
            name, _concatenate_prefixes, input_paths, get_expected_bytes(corpus, quick) // len(parts)
        )
    if len(parts) > 1:
        return bench_corpora.unpack_corpus(workspace, f"wiki-1-to-{len(parts)}", parts)
    return bench_corpora.CORPORA["million-tokens" if corpus == "slice" else "main"](workspace)


def _concatenate_prefixes(output_path: Path, input_paths: list[Path], prefix_bytes: int) -> None:
    with output_path.open("wb") as output:
        for input_path in input_paths:
            with bench_corpora.open_corpus(input_path) as stream:
                text = stream.read(prefix_bytes)
            output.write(text.rpartition(b" ")[0] + b"\n" if len(text) == prefix_bytes else text)
