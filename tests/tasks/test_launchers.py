import os
import shlex
import subprocess
import sys

import pytest
from support.cli import run_rankvec

from rankvec.tasks.launchers import LAUNCHERS, write_launchers


@pytest.fixture
def launcher_directory(tmp_path):
    run_rankvec("launchers", "my $launcher_directory", cwd=tmp_path)
    return tmp_path / "my $launcher_directory"


def run_command(*command, cwd, stdin=b""):
    return subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, check=True, timeout=60).stdout


def test_each_launcher_prints_its_usage_in_any_directory(launcher_directory, tmp_path):
    (tmp_path / "click.py").write_text("raise SystemExit('a file in the current directory was imported')")
    names = ["compute-accuracy", "distance", "word-analogy", "word2phrase", "word2vec"]
    assert sorted(os.listdir(launcher_directory)) == names
    for name in names:
        assert run_command(launcher_directory / name, cwd=tmp_path).startswith(f"Usage: {name} ".encode())


def test_a_word2vec_pipeline_runs(launcher_directory, tmp_path):
    (tmp_path / "a text").write_text("new york is big\nthe city is old\n" * 50)
    run_command(
        launcher_directory / "word2phrase",
        "-train",
        "a text",
        "-output",
        "joined",
        "-threshold",
        "5",
        cwd=tmp_path,
    )
    run_command(
        launcher_directory / "word2vec",
        "-train",
        "joined",
        "-output",
        "v.bin",
        "-binary",
        "1",
        "-size",
        "8",
        cwd=tmp_path,
    )
    assert b"the_city\t\t" in run_command(
        launcher_directory / "distance", "v.bin", cwd=tmp_path, stdin=b"new_york\n"
    )
    assert b"Word: old" in run_command(
        launcher_directory / "word-analogy", "v.bin", cwd=tmp_path, stdin=b"is big old\n"
    )
    report = run_command(
        launcher_directory / "compute-accuracy", "v.bin", cwd=tmp_path, stdin=b": one\nis big old new_york\n"
    )
    assert b"Questions seen / total: 1 1" in report


def test_the_interpreter_may_have_any_path(tmp_path, monkeypatch):
    python = tmp_path / "it's a $path"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    write_launchers(str(tmp_path))
    assert run_command(tmp_path / "distance", cwd="/").startswith(b"Usage: distance")


def test_other_files_are_kept(launcher_directory, tmp_path):
    (launcher_directory / "word2vec").write_bytes(b"\x7fELF second")
    (launcher_directory / "word2vec.orig").write_bytes(b"\x7fELF first")
    (tmp_path / "linked").write_bytes(b"mine")
    (launcher_directory / "distance").unlink()
    (launcher_directory / "distance").symlink_to(tmp_path / "linked")
    assert run_rankvec("launchers", launcher_directory).stderr.count(b"is kept as") == 2
    assert set(os.listdir(launcher_directory)) == {
        *LAUNCHERS,
        "word2vec.orig",
        "word2vec.orig.2",
        "distance.orig",
    }
    assert (launcher_directory / "word2vec.orig").read_bytes() == b"\x7fELF first"
    assert (launcher_directory / "word2vec.orig.2").read_bytes() == b"\x7fELF second"
    assert (tmp_path / "linked").read_bytes() == b"mine"


def test_a_directory_with_a_launchers_name_prevents_all_writes(tmp_path):
    (tmp_path / "distance").mkdir()
    assert b"distance" in run_rankvec("launchers", tmp_path, expected_status=1).stderr
    assert os.listdir(tmp_path) == ["distance"]


def test_a_launcher_finds_a_package_that_is_not_installed(launcher_directory):
    directory = shlex.split((launcher_directory / "word2vec").read_text().partition("exec ")[2])[-2]
    assert os.path.isfile(os.path.join(directory, "rankvec", "__init__.py"))


# The program in the launchers of release 0.1.0, which users keep after an upgrade. Never edit it.
RELEASED_PROGRAM = """
import sys
# Without the current folder, whose files must not stand in for modules.
sys.path[:] = [*filter(None, sys.path), sys.argv.pop(1)]
from rankvec.cli.main import run
from rankvec.cli.{module} import {command}
run({command}, "{name}", sys.argv[1:])
"""


@pytest.mark.parametrize(
    ("name", "module", "command"),
    [
        ("word2vec", "train", "word2vec_command"),
        ("word2phrase", "phrases", "command"),
        ("distance", "distance", "command"),
        ("word-analogy", "analogy", "command"),
        ("compute-accuracy", "accuracy", "command"),
    ],
)
def test_a_launcher_of_the_first_release_runs(tmp_path, name, module, command):
    program = RELEASED_PROGRAM.format(name=name, module=module, command=command)
    result = subprocess.run(
        [sys.executable, "-c", program, tmp_path], capture_output=True, check=True, timeout=60
    )
    assert result.stdout.startswith(f"Usage: {name} ".encode())
