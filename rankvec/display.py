"""Formats words and flags for messages, and suggests corrections of unknown names."""

import re
from collections.abc import Iterable
lazy import difflib

lazy from rankvec.io.location import redact_url

MIN_NAME_SIMILARITY = 0.8  # difflib's ratio; one wrong letter in five scores 0.8
MIN_ABBREVIATION_LENGTH = 3
# A terminal interprets control characters, and XML allows none of these.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\udc80-\udcff\ufffe\uffff]")


def escape_unprintable(word: str) -> str:
    """The word, with control characters and bytes that are not UTF-8 written as `\\xNN`."""
    return _UNPRINTABLE.sub(_escape_match, word)


def _escape_match(match: re.Match[str]) -> str:
    return "".join(f"\\x{byte:02x}" for byte in match[0].encode(errors="surrogateescape"))


def format_flag_name(setting: str) -> str:
    return "-" + setting.replace("_", "-")


def format_flag(setting: str, value: object) -> str:
    return f"{format_flag_name(setting)} {int(value) if isinstance(value, bool) else redact_url(str(value))}"


def find_intended_name(name: str, known_names: Iterable[str]) -> str | None:
    """Returns the known name of which `name` is a misspelling or an abbreviation, if there is one."""
    typed = _normalize_name(name)
    candidates = {_normalize_name(known_name): known_name for known_name in known_names}
    # A different first letter usually makes a different word, as in "lower" and "power".
    same_initial = [candidate for candidate in candidates if candidate[:1] == typed[:1]]
    matches = difflib.get_close_matches(typed, same_initial, n=1, cutoff=MIN_NAME_SIMILARITY) or [
        candidate
        for candidate in candidates
        if sorted(candidate) == sorted(typed)  # a transposition, which scores low in a short name
        or (len(typed) >= MIN_ABBREVIATION_LENGTH and candidate.startswith(typed))
    ]
    return candidates[min(matches, key=len)] if matches else None


def suggest_name(name: str, known_names: Iterable[str], fallback_hint: str) -> str:
    intended_name = find_intended_name(name, known_names)
    return f"did you mean {intended_name}?" if intended_name else fallback_hint


def _normalize_name(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
