"""Runs the command line in a fork of a process that has imported it, which is most of a short run's time."""

import multiprocessing
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from subprocess import CompletedProcess, TimeoutExpired

from rankvec.cli.main import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "rankvec.cli.train", "rankvec.runner.job", "rankvec.model"])


def run_forked_cli(arguments, stdin, timeout):
    """The process has pipes as its standard streams, and this process's directory and environment."""
    with ExitStack() as stack:
        input_reader, input_writer, output_reader, output_writer, error_reader, error_writer = (
            stack.enter_context(end) for _ in range(3) for end in _CONTEXT.Pipe(duplex=False)
        )
        child_ends = input_reader, output_writer, error_writer
        process = _CONTEXT.Process(target=_run_child, args=[arguments, dict(os.environ), child_ends])
        process.start()
        for end in child_ends:
            end.close()
        with ThreadPoolExecutor(3) as executor:
            executor.submit(_write_pipe, input_writer, stdin)
            outputs = executor.map(_read_pipe, [output_reader, error_reader])
            process.join(timeout)
            if process.exitcode is None:
                process.kill()
                raise TimeoutExpired(arguments, timeout)
            return CompletedProcess(arguments, process.exitcode, *outputs)


def _run_child(arguments, environment, pipe_ends):
    for descriptor, end in enumerate(pipe_ends):
        os.dup2(end.fileno(), descriptor)
        end.close()
    sys.stdin = open(0, closefd=False)  # noqa: SIM115 - open until exit
    os.environ.clear()
    os.environ.update(environment)
    sys.path.insert(0, os.getcwd())  # as with python -m
    sys.argv = ["rankvec", *arguments]
    main()


def _write_pipe(end, data):
    with end, suppress(BrokenPipeError), open(end.fileno(), "wb", closefd=False) as stream:
        stream.write(data)


def _read_pipe(end):
    with open(end.fileno(), "rb", closefd=False) as stream:
        return stream.read()
