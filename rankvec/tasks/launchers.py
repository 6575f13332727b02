"""Writes executables with the names of word2vec's five tools."""

import itertools
import logging
import os
import shlex
import sys

from rankvec import version
from rankvec.errors import SettingError, wrap_errors
from rankvec.io.location import Location
from rankvec.io.output_checks import check_outputs
from rankvec.io.outputs import create_directory, open_output

logger = logging.getLogger(__name__)
# The module of rankvec.cli, and the click command in it, that each launcher runs.
LAUNCHERS = {
    "word2vec": ("train", "word2vec_command"),
    "word2phrase": ("phrases", "command"),
    "distance": ("distance", "command"),
    "word-analogy": ("analogy", "command"),
    "compute-accuracy": ("accuracy", "command"),
}
_HEADER = b"#!/bin/sh\n# Written by `rankvec launchers`.\n"


def write_launchers(directory: str) -> None:
    """Any other file with one of the names is kept, as NAME.orig."""
    location = Location(directory, is_output=True)
    if location.path is None:
        raise SettingError(f"launchers must be written to a local directory, not {location}")
    paths = [os.path.join(location.path, name) for name in LAUNCHERS]
    with wrap_errors(f"write launchers in {location}", OSError):
        create_directory(location.path)
        check_outputs([path for path in paths if os.path.isdir(path)])
        for name, path in zip(LAUNCHERS, paths, strict=True):
            if os.path.lexists(path) and not _is_launcher(path):
                _rename_to_backup(path)
            with open_output(path) as stream:
                stream.write(_generate_script(name))
                mode = os.fstat(stream.fileno()).st_mode
                execute_bits = (mode & 0o444) >> 2  # one for each read bit
                os.fchmod(stream.fileno(), mode | execute_bits)


def _generate_script(name: str) -> bytes:
    """Returns a shell script: a `#!` line cannot name an interpreter whose path is long or has spaces."""
    module, command = LAUNCHERS[name]
    package_parent = os.path.dirname(os.path.dirname(os.path.abspath(version.__file__)))
    program = f"""
import sys
# Without the working directory, whose files must not shadow modules.
sys.path[:] = [*filter(None, sys.path), sys.argv.pop(1)]
from rankvec.cli.main import run
from rankvec.cli.{module} import {command}
run({command}, "{name}", sys.argv[1:])
"""
    return _HEADER + os.fsencode(f'exec {shlex.join([sys.executable, "-c", program, package_parent])} "$@"\n')


def _is_launcher(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as stream:
        return stream.read(len(_HEADER)) == _HEADER


def _rename_to_backup(path: str) -> None:
    names = itertools.chain([f"{path}.orig"], (f"{path}.orig.{number}" for number in itertools.count(2)))
    backup_path = next(name for name in names if not os.path.lexists(name))
    os.rename(path, backup_path)
    logger.warning("%s was not a rankvec launcher; it is kept as %s", path, backup_path)
