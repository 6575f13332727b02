"""Writes the English prose of Python's standard library as a corpus: lower case, one paragraph per line."""

import argparse
import re
import sys
import sysconfig
import tokenize
from collections.abc import Iterable, Iterator
from pathlib import Path
from pydoc_data.topics import topics

# Third-party packages, and directories that contain more data than prose.
SKIPPED_DIRECTORIES = {
    "site-packages",
    "dist-packages",
    "test",
    "tests",
    "idle_test",
    "encodings",
    "pydoc_data",
}
STATEMENT_STARTS = {tokenize.ENCODING, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT}
DOCSTRING = re.compile(r"[rRuU]?(\"\"\"|''')(.*)\1", re.DOTALL)
WORD = re.compile(r"[a-z]+(?:'[a-z]+)?")
PUNCTUATION = "\"'`*()[].,:;!?“”‘’"
MIN_WORD_COUNT = 4
MIN_WORD_FRACTION = 0.7


def find_source_files(library_directory: Path) -> Iterator[Path]:
    for entry in sorted(library_directory.iterdir()):
        if entry.is_dir() and entry.name not in SKIPPED_DIRECTORIES:
            yield from find_source_files(entry)
        elif entry.suffix == ".py":
            yield entry


def read_docstrings_and_comments(path: Path) -> list[str]:
    """Comments on adjacent lines form one text. A file that cannot be tokenized yields nothing."""
    try:
        with path.open("rb") as stream:
            tokens = list(tokenize.tokenize(stream.readline))
    except OSError, SyntaxError, UnicodeError, tokenize.TokenError:
        return []
    docstrings: list[str] = []
    comments: list[str] = []
    last_comment_line = -1
    at_statement_start = True
    for token in tokens:
        if token.type == tokenize.COMMENT:
            if token.start[0] != last_comment_line + 1:
                comments.append("")
            comments[-1] += token.string.lstrip("#") + "\n"
            last_comment_line = token.start[0]
        elif token.type != tokenize.NL:
            if at_statement_start and (docstring := DOCSTRING.fullmatch(token.string)):
                docstrings.append(docstring[2])
            at_statement_start = token.type in STATEMENT_STARTS
    return docstrings + comments


def extract_prose_lines(texts: Iterable[str]) -> Iterator[str]:
    """Skips examples, tables and commented-out code: paragraphs that are not mostly plain words."""
    for text in texts:
        for paragraph in re.split(r"\n\s*\n", text):
            prose = paragraph.partition(">>>")[0].lower().replace("’", "'")
            tokens = [token.strip(PUNCTUATION) for token in re.findall(r"[^\s-]+", prose)]
            words = [token for token in tokens if WORD.fullmatch(token)]
            if len(words) >= max(MIN_WORD_COUNT, MIN_WORD_FRACTION * len(tokens)):
                yield " ".join(words)


def extract_library_prose(library_directory: Path) -> list[str]:
    """Returns each paragraph once, as licences and boilerplate recur in many files."""
    texts = [
        text for path in find_source_files(library_directory) for text in read_docstrings_and_comments(path)
    ]
    return list(dict.fromkeys(extract_prose_lines([*texts, *topics.values()])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_path", metavar="OUTPUT", type=Path)
    output_path = parser.parse_args().output_path
    try:
        with output_path.open("w") as stream:
            stream.writelines(
                f"{line}\n" for line in extract_library_prose(Path(sysconfig.get_path("stdlib")))
            )
    except OSError as error:
        sys.exit(f"{parser.prog}: {error.filename or output_path}: {error.strerror}")


if __name__ == "__main__":
    main()
