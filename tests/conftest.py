import compileall
import signal

import pytest
from support.cli import CORPUS, run_training
from support.kernels import build, open_trainer  # noqa: F401 - fixtures

import rankvec


@pytest.fixture(scope="session", autouse=True)
def compile_package():
    """Under PYTHONDONTWRITEBYTECODE, each subprocess would spend a third of its time compiling rankvec."""
    compileall.compile_dir(rankvec.__path__[0], quiet=2)


@pytest.fixture(scope="session", autouse=True)
def restore_sigint_handler():
    """A shell's background jobs inherit an ignored SIGINT, which subprocesses would inherit too."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def reference_vectors(tmp_path_factory):
    """The vector file that run_training() writes for CORPUS."""
    directory = tmp_path_factory.mktemp("reference")
    (directory / "corpus.txt").write_bytes(CORPUS)
    run_training(cwd=directory)
    return (directory / "out").read_bytes()


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """The current directory, with CORPUS in corpus.txt. It is also TMPDIR, so tests see leaked files."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (tmp_path / "corpus.txt").write_bytes(CORPUS)
    return tmp_path
