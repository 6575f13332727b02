"""Hashes rankvec's source, so that results of an earlier version are detected as stale."""

import hashlib
from functools import cache
from pathlib import Path

import rankvec

SOURCE_SUFFIXES = {".py", ".pyx", ".pxd", ".pxi", ".h"}


@cache
def compute_source_digest() -> str:
    package = Path(rankvec.__file__).parent
    paths = sorted(path for path in package.rglob("*") if path.suffix in SOURCE_SUFFIXES)
    paths += package.parent.glob("setup.py")  # a checkout's compiler flags
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]
