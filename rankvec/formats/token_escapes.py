"""A reversible mapping from any id to one token that the tokenizer of `train` keeps whole.

A space becomes ␣ (U+2423). Any other separator, a byte order mark, ␣, ␛ (U+241B) and the first character of
the id `</s>` become ␛ and the four hexadecimal digits of the code point. All other ids are their own tokens.

Escaping a token a second time changes it. Code that accepts both ids and tokens must therefore look up the
text as given before it looks up the escaped text.
"""

import re
from collections.abc import Sequence

from rankvec.errors import RankvecError

MAX_TOKEN_BYTES = 1 << 20

_RESERVED_CHARACTER = re.compile(r"[\s\0\ufeff␣␛]|\A<(?=/s>\Z)")
_ESCAPE_SEQUENCE = re.compile(r"␣|␛([0-9A-CF][0-9A-F]{3})")  # excludes the surrogates, which start with D


def escape_token(text: str) -> str:
    """Returns the token for the id `text`. Raises a RankvecError if it is empty or exceeds 1 MiB."""
    if not text:
        raise RankvecError("an id is empty")
    token = _RESERVED_CHARACTER.sub(_escape_character, text)
    if 4 * len(token) > MAX_TOKEN_BYTES and len(token.encode(errors="replace")) > MAX_TOKEN_BYTES:
        raise RankvecError(f"the id that starts with {text[:40]!r} exceeds the limit of 1 MiB for a token")
    return token


def escape_tokens(texts: Sequence[str]) -> Sequence[str]:
    """Applies `escape_token` to each id, but first tests all at once for the usual case of no change."""
    joined = "".join(texts)
    is_plain = joined.isprintable() and not any(part in joined for part in (" ", "␣", "␛", "</s>"))
    if is_plain and all(texts) and 4 * len(joined) <= MAX_TOKEN_BYTES:
        return texts
    return [escape_token(text) for text in texts]


def unescape_token(token: str) -> str:
    """Returns the id for which `escape_token` returned `token`."""
    return _ESCAPE_SEQUENCE.sub(_unescape_character, token)


def _escape_character(match: re.Match[str]) -> str:
    return "␣" if match[0] == " " else f"␛{ord(match[0]):04X}"


def _unescape_character(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else " "
