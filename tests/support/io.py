"""Data and helpers for the tests of input and output."""

import contextlib
import signal
import subprocess
from compression import bz2, gzip, lzma, zstd

from rankvec.io.inputs import open_input
from rankvec.io.outputs import open_output
from support.cli import CORPUS, RANKVEC, build_train_arguments

COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
_MIDDLE_OFFSET = CORPUS.index(b"\n", len(CORPUS) // 2) + 1
CORPUS_HALVES = CORPUS[:_MIDDLE_OFFSET], CORPUS[_MIDDLE_OFFSET:]


def read_input(path):
    with open_input(str(path)) as stream:
        return stream.read()


def write_output(path, data, group=None):
    with open_output(str(path), group) as stream:
        stream.write(data)


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


@contextlib.contextmanager
def start_training(*flags, **streams):
    def reset_signals():  # a shell's background jobs inherit an ignored SIGINT, and nohup's SIGHUP
        for signal_number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(signal_number, signal.SIG_DFL)

    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
    with subprocess.Popen(
        [*RANKVEC, *build_train_arguments(*flags)], preexec_fn=reset_signals, **streams
    ) as process:
        try:
            yield process
        finally:
            process.kill()
