"""Locates the peer environment: gensim has no wheel for rankvec's Python, so it runs under an older one."""

import os
from pathlib import Path

from bench import BenchError

PEER_PYTHON_VARIABLE = "RANKVEC_PEER_PYTHON"
DEFAULT_PEER_PYTHON = Path(__file__).resolve().parents[2] / ".venv/peers/bin/python"


def is_peer_python_configured() -> bool:
    """True if the variable is set, even to a wrong path, or if `make peers` has created the default."""
    return bool(os.environ.get(PEER_PYTHON_VARIABLE)) or DEFAULT_PEER_PYTHON.exists()


def find_peer_python() -> str:
    """Returns an absolute path. Symbolic links stay unresolved, as their targets are outside the venv."""
    path = Path(os.environ.get(PEER_PYTHON_VARIABLE) or DEFAULT_PEER_PYTHON).absolute()
    if not path.is_file():
        raise BenchError(
            f"{path} does not exist; run `make peers`, "
            f"or set {PEER_PYTHON_VARIABLE} to the path of a Python that has gensim"
        )
    return str(path)
