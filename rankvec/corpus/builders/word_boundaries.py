"""Splits text at Unicode word boundaries with ICU, and normalises the words.

As a program, this is a worker process of `splitter_pool`. To start quickly, it imports nothing from rankvec.
"""

import marshal
import re
import sys
import unicodedata
from contextlib import suppress

lazy from icu4py.breakers import WordBreaker

# The result of `split_lines` is simple for these characters, so text that has no others skips it.
# A run from one alphabet, given as ranges, is a word. ASCII capitals are part of the first.
PLAIN_ALPHABETS = (("09", "az", "àö", "øÿ", "άρ", "σώ", "аџ"), ("가힣",))
BREAK_CHARACTERS = '!"#$%&()*+-/<=>?[\\]^`{|}~«»–—“”'  # always dropped
INFIX_CHARACTERS = "',.:;‘’"  # dropped, unless one is between two words, which it may then join
OTHER, BREAK, INFIX, CAPITAL, FIRST_ALPHABET = range(5)
# The soft hyphen, direction marks, word joiner, variation selectors and byte order mark. The zero-width
# joiner and non-joiner stay, because they are part of Persian and Indic spelling.
_INVISIBLE_CHARACTER = re.compile(
    "[\xad\u061c\u200e\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]"
)
_ALPHANUMERIC = re.compile(r"[^\W_]")
# NFKC decomposes the Thai and Lao vowel AM, which nobody types in two parts.
_REPLACEMENTS = {"\u0e4d\u0e32": "\u0e33", "\u0ecd\u0eb2": "\u0eb3", "’": "'"}


def create_character_classes(lowercase: bool) -> bytes:
    """Returns the class of each code point below 65536."""
    classes = bytearray(1 << 16)
    for alphabet, ranges in enumerate(PLAIN_ALPHABETS, FIRST_ALPHABET):
        for first, last in (map(ord, characters) for characters in ranges):
            classes[first : last + 1] = bytes([alphabet]) * (last + 1 - first)
    classes[ord("A") : ord("Z") + 1] = bytes([CAPITAL if lowercase else FIRST_ALPHABET]) * 26
    for character_class, characters in ((BREAK, BREAK_CHARACTERS), (INFIX, INFIX_CHARACTERS)):
        for character in characters:
            classes[ord(character)] = character_class
    return bytes(classes)


def split_lines(lines: bytes, lowercase: bool) -> bytes:
    """Keeps the line breaks, and the segments that have a letter or digit, with a space after each."""
    # Compatibility forms are replaced after the segmentation, or the symbol in Acme™ would join the word.
    text = unicodedata.normalize("NFC", _INVISIBLE_CHARACTER.sub("", lines.decode()))
    segments = [
        segment
        for segment in WordBreaker(text, "root")
        if segment == "\n" or segment.isalnum() or (len(segment) > 1 and _ALPHANUMERIC.search(segment))
    ]
    text = unicodedata.normalize("NFKC", " ".join(segments))
    if lowercase:
        text = unicodedata.normalize("NFC", text.casefold())
    for old, new in _REPLACEMENTS.items():
        text = text.replace(old, new)
    while "  " in text:  # the compatibility form of a few letters has a space
        text = text.replace("  ", " ")
    return text.replace("\n ", "\n").lstrip(" ").encode()


def serve_blocks(lowercase: bool) -> None:
    """Answers each marshalled block on standard input, until the parent process closes either pipe."""
    with suppress(EOFError, BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as output:
        while True:
            marshal.dump(split_lines(marshal.load(sys.stdin.buffer), lowercase), output)
            output.flush()


if __name__ == "__main__":
    serve_blocks(lowercase=bool(int(sys.argv[1])))
