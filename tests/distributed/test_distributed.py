"""Several processes, as real mpiexec jobs where the mpi extra is installed."""

import gzip
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from support.cli import MPIEXEC, RANKVEC, build_train_arguments, needs_mpi, run_training
from support.corpora import generate_topic_lines, measure_topic_purity, write_lines

import rankvec
from rankvec.corpus import shards
from rankvec.corpus._tokenizer import Tokenizer
from rankvec.distributed.launch import widen_core_binding
from rankvec.formats.checkpoint_file import open_local_checkpoint
from rankvec.training.checkpoint import Checkpoint
from rankvec.training.simd import load_kernels

LINES = generate_topic_lines(line_count=6000)
RUN_FLAGS = ("-train", "topics.txt", "-size", 24, "-iter", 4, "-sample", 0, "-distributed", 1)


@pytest.fixture(autouse=True)
def write_topic_corpus(working_directory):
    write_lines(working_directory / "topics.txt", LINES)


def build_command(process_count, *flags):
    return [MPIEXEC, "-n", str(process_count), *RANKVEC, *build_train_arguments(*RUN_FLAGS, *flags)]


def run_job(command):
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60, check=False
    )


def train_with_mpi(process_count, *flags):
    result = run_job(build_command(process_count, *flags))
    assert "Traceback" not in result.stderr
    return result


def run_python_with_mpi(process_count, program):
    return run_job([MPIEXEC, "-n", str(process_count), sys.executable, "-c", textwrap.dedent(program)])


@contextmanager
def start_job(*flags):
    """Starts two processes, each of which writes its process id to the file pid-RANK."""
    command = build_command(2, *flags)
    command[3:3] = ["sh", "-c", 'echo $$ > "pid-${PMI_RANK:-$OMPI_COMM_WORLD_RANK}"; exec "$@"', "sh"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as job:
        try:
            yield job
        finally:
            job.terminate()


def wait_for_content(path, job):
    while not (path.exists() and path.stat().st_size):
        assert job.poll() is None, job.stderr.read()
        time.sleep(0.002)


def measure_purity():
    vectors = rankvec.load("out")
    return measure_topic_purity(vectors.words, vectors.matrix)


def get_messages(text):
    return [line for line in text.splitlines() if line.startswith("rankvec:")]


@pytest.mark.parametrize("seed", range(40))
def test_the_shards_contain_every_word_and_line_end_once(working_directory, monkeypatch, seed):
    rng = random.Random(seed)
    for module in ("rankvec.corpus.reader", "rankvec.corpus.shards"):
        monkeypatch.setattr(f"{module}.BLOCK_BYTES", rng.choice([7, 64, 4096]))
    separators = rng.choice([[" "], [" ", " ", "\t", "\n", "\r\n", " \n\n"]])
    encoding, files, expected = rng.choice([None, None, "utf-16"]), [], Counter()
    for number in range(rng.randint(1, 4)):
        text = "".join(
            f"wé{rng.randrange(30)}{rng.choice(separators)}" for _ in range(rng.choice([0, 1, 300]))
        )
        files.append(f"{number}{rng.choice(['.txt', '.gz'])}")
        data = text.encode(encoding or "utf-8")
        Path(files[-1]).write_bytes(gzip.compress(data) if files[-1].endswith(".gz") else data)
        expected.update([*text.split(), *"\n" * text.count("\n")])
    found, count = Counter(), rng.randint(2, 9)
    for rank in range(count):
        shard = shards.Shard(files, encoding, rank, count)
        for path in shard.files:
            text = b"".join(shard.read_blocks(path)).decode()
            found.update([*text.split(), *"\n" * text.count("\n")])
        found["\n"] -= shard.split_line_count
    assert +found == expected


def test_merged_counts_are_exact_beyond_32_bits():
    merged = Tokenizer()
    for counts in ([3, 2**23 - 1, 2**40], [0, 1, 2**40], [1, 2**23 + 5, 7]):
        merged.add_counts(b"</s> a b ", np.array(counts))
    merged.append_block(merged.scan_block(b"a b", b" c\n", 3), True)
    merged.finish_corpus()
    assert merged.get_counts().tolist() == [5, 2**24 + 6, 2**41 + 8, 1]


@needs_mpi
@pytest.mark.parametrize(
    ("process_count", "flags"),
    [(2, ("-cbow", 0, "-context-weights", "learned")), (3, ("-hs", 1, "-holdout", 0.05, "-min-count", 1))],
    ids=str,
)
def test_the_processes_train_one_model_with_the_exact_vocabulary(working_directory, process_count, flags):
    result = train_with_mpi(process_count, "-save-vocab", "merged", "-log", "log", *flags)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Vocab size") == 1 and result.stderr.count("Epoch 4/4") == 1
    assert measure_purity() > 0.95
    assert [json.loads(line)["epoch"] for line in (working_directory / "log").read_text().splitlines()] == [
        1,
        2,
        3,
        4,
    ]
    run_training("-train", "topics.txt", "-output", None, "-save-vocab", "alone")
    assert (working_directory / "merged").read_bytes() == (working_directory / "alone").read_bytes()


@needs_mpi
def test_words_that_only_another_process_reads_are_trained(working_directory):
    write_lines(
        working_directory / "topics.txt",
        sorted(generate_topic_lines(line_count=6000), key=lambda line: line[0])
        + [[f"t1{word[1:]}" for word in line] for line in LINES],
    )
    assert train_with_mpi(2).returncode == 0
    assert measure_purity() > 0.95


@needs_mpi
def test_a_job_ends_when_a_process_is_killed_and_resumes_from_its_checkpoint(working_directory):
    with start_job("-iter", 60, "-checkpoint", "run", "-checkpoint-every", 0, "-debug", 0) as job:
        wait_for_content(working_directory / "run", job)
        os.kill(int((working_directory / "pid-1").read_text()), signal.SIGKILL)
        assert job.wait(20) != 0 and not (working_directory / "out").exists()
    refusal = run_training(*RUN_FLAGS[:-2], "-iter", None, "-resume", "run", expected_status=2).stderr
    assert b"as many processes as wrote it, which is 2" in refusal
    result = train_with_mpi(2, "-iter", None, "-resume", "run")
    assert result.returncode == 0, result.stderr
    assert measure_purity() > 0.95


@needs_mpi
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            ("-train", "directory"),
            "process 2: cannot read directory/b.gz",
        ),  # which only the last process reads
        (("-train", "missing"), "cannot read missing"),
        (("-alpha", 1e6), "diverged"),
        (("-update", "-"), "not standard input"),
        (("-sizes", 1), "unknown flag"),
        (("-repeatable", 1), "-distributed 1 needs -repeatable 0"),
    ],
    ids=str,
)
def test_a_failure_ends_the_job_with_one_message(working_directory, flags, message):
    (working_directory / "directory").mkdir()
    shutil.copy("topics.txt", "directory/a.txt")
    (working_directory / "directory/b.gz").write_bytes(b"not gzip")
    result = train_with_mpi(3, *flags)
    assert result.returncode != 0 and not (working_directory / "out").exists()
    (line,) = get_messages(result.stderr)
    assert message in line


def test_the_flag_names_the_extra_if_it_is_missing(working_directory):
    (working_directory / "mpi4py.py").write_text("raise ImportError('no mpi4py')")
    assert b"needs the mpi extra" in run_training(*RUN_FLAGS, expected_status=2).stderr


@needs_mpi
def test_held_out_scores_cover_every_shard_and_one_process_writes_a_finished_run(working_directory):
    random = np.random.default_rng(0)
    write_lines(
        working_directory / "topics.txt", LINES + random.integers(1000, size=(18000, 12)).astype(str).tolist()
    )
    flags = ("-holdout", 0.05, "-iter", 1)
    assert train_with_mpi(2, *flags, "-log", "two", "-checkpoint", "run").returncode == 0
    run_training(*RUN_FLAGS[:-2], *flags, "-log", "one", "-output", None)
    one, two = (
        json.loads((working_directory / name).read_text())["hit_rate_at_10"] for name in ("one", "two")
    )
    assert two == pytest.approx(one, abs=0.04)
    run_training(*RUN_FLAGS[:-2], *flags, "-resume", "run", "-output", "again")
    assert (working_directory / "again").read_bytes() == (working_directory / "out").read_bytes()


@needs_mpi
@pytest.mark.parametrize("signalled_ranks", [(0, 1), (1,)], ids=str)
def test_sigterm_saves_a_checkpoint(working_directory, signalled_ranks):
    with start_job("-iter", 10**6, "-checkpoint", "run", "-log", "log", "-debug", 0) as job:
        wait_for_content(working_directory / "run", job)
        for rank in signalled_ranks:
            os.kill(int((working_directory / f"pid-{rank}").read_text()), signal.SIGTERM)
        _, errors = job.communicate(timeout=60)
    assert job.returncode == 128 + signal.SIGTERM
    assert errors.count("the run is saved") == 1 and "Traceback" not in errors
    with closing(Checkpoint(open_local_checkpoint("run"))) as checkpoint:
        assert checkpoint.record.position.epoch == len((working_directory / "log").read_text().splitlines())
    assert not (working_directory / "out").exists()


@needs_mpi
def test_a_signal_inside_an_epoch_saves_a_checkpoint_that_resumes(working_directory):
    write_lines(working_directory / "topics.txt", LINES * 8)
    program = """
        import signal, rankvec
        from rankvec.training.parallel.exchange import RowExchanger

        def interrupt_and_exchange(self, *arguments, exchange_due_rows=RowExchanger.exchange_due_rows):
            if self._communicator.rank == 1 and arguments[0] == 1:
                signal.raise_signal(signal.SIGINT)
            return exchange_due_rows(self, *arguments)

        RowExchanger.exchange_due_rows = interrupt_and_exchange
        rankvec.train("topics.txt", distributed=True, size=24, iter=1, sample=0, threads=1, checkpoint="run")
    """
    assert "KeyboardInterrupt" in run_python_with_mpi(2, program).stderr
    with closing(Checkpoint(open_local_checkpoint("run"))) as checkpoint:
        assert 0 < checkpoint.record.position.stats.chunk_count < checkpoint.record.chunks_per_epoch
    assert train_with_mpi(2, "-iter", None, "-resume", "run").returncode == 0
    assert measure_purity() > 0.95


@needs_mpi
def test_a_failure_aborts_the_job_if_the_launcher_would_leave_the_others_running(working_directory):
    if "HYDRA" not in run_job([MPIEXEC, "--version"]).stdout:
        pytest.skip("needs MPICH's launcher")
    command = build_command(2, "-output", "missing/out")  # which only rank 0 checks
    result = run_job([MPIEXEC, "-disable-auto-cleanup", *command[1:]])
    assert result.returncode == 1
    (line,) = get_messages(result.stderr)
    assert "missing/out" in line


@needs_mpi
def test_each_warning_of_any_process_is_printed_once(working_directory):
    with open("topics.txt", "ab") as corpus:
        corpus.write(b"caf\xe9 t0w0\n")  # which only the last process reads
    result = train_with_mpi(2, "-output", None, "-threads", 10**4)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("process 1: 1 distinct words are not valid UTF-8") == 1
    assert result.stderr.count("words are only counted") == 1
    assert result.stderr.count("-threads 10000 is lowered to") == 1


@needs_mpi
def test_an_update_learns_new_words_and_keeps_the_old_ones(working_directory):
    old_vectors = rankvec.train("topics.txt", size=24, iter=4, sample=0, threads=1, checkpoint="old")
    write_lines(working_directory / "new.txt", [[f"t1{word[1:]}" for word in line] for line in LINES])
    result = train_with_mpi(2, "-train", "new.txt", "-update", "old")
    assert result.returncode == 0, result.stderr
    assert set(rankvec.load("out")) == {*old_vectors, *(working_directory / "new.txt").read_text().split()}
    assert measure_purity() > 0.95
    byte_count, bytes_per_word = re.search(r"exchanged: (\d+) \((\S+) for each word", result.stdout).groups()
    trained_token_count = 4 * sum(map(len, LINES))
    assert float(bytes_per_word) == pytest.approx(int(byte_count) / trained_token_count, abs=0.06)


@needs_mpi
def test_every_python_process_gets_the_same_trained_vectors(working_directory):
    program = """
        import rankvec
        vectors = rankvec.train("topics.txt", distributed=True, size=24, iter=4, sample=0, threads=1)
        from mpi4py import MPI
        vectors.save(["out", "out-1"][MPI.COMM_WORLD.rank], binary=True)
    """
    result = run_python_with_mpi(2, program)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert (working_directory / "out").read_bytes() == (working_directory / "out-1").read_bytes()
    assert measure_purity() > 0.95


@needs_mpi
@pytest.mark.skipif(not load_kernels().SUPPORTS_PACKED_ROWS, reason="this SIMD build has no packed rows")
def test_the_processes_merge_packed_rows(working_directory):
    program = """
        import os, rankvec
        from rankvec.training.rules import precision
        precision.MIN_TOKENS = 0
        model = rankvec.train("topics.txt", size=40, iter=3, sample=0, vectors="input", distributed=True)
        model.save(f"vectors-{os.getpid()}.bin")
    """
    result = run_python_with_mpi(2, program)
    assert result.returncode == 0, result.stderr
    first, second = map(rankvec.load, working_directory.glob("vectors-*.bin"))
    assert np.array_equal(first.matrix, second.matrix) and not (first.matrix % 2**-11).any()
    assert measure_topic_purity(first.words, first.matrix) > 0.95


@needs_mpi
def test_an_exception_in_one_python_process_ends_all():
    program = "import rankvec; rankvec.train('topics.txt', distributed=True, holdout=1e-9)"
    result = run_python_with_mpi(2, program)
    assert result.returncode != 0 and "no usable line" in result.stderr


@needs_mpi
def test_long_arrays_are_split_into_messages_of_limited_length():
    program = """
        import numpy as np
        from rankvec.distributed import mpi

        class LengthCheckingWorld:
            def __getattr__(self, name):
                def call_checked(values, out, **options):
                    assert max(len(values), len(out[0] if isinstance(out, list) else out)) <= 4
                    return getattr(mpi.MPI.COMM_WORLD, name)(values, out, **options)
                return call_checked

        mpi.MAX_MESSAGE_ELEMENTS = 4
        with mpi.open_communicator(1) as communicator:
            communicator._world, rank = LengthCheckingWorld(), communicator.rank
            for length in (0, 3, 4, 9):
                total = communicator.sum_arrays(np.arange(length) * rank)
                assert np.array_equal(total, np.arange(length) * 3)
            for lengths in ([0, 0, 0], [1, 1, 1], [4, 0, 4], [0, 11, 2], [7, 1, 0], [2, 3, 9]):
                expected = np.arange(sum(lengths))
                values = np.split(expected, np.cumsum(lengths))[rank]
                assert np.array_equal(communicator.gather_arrays(values), expected)
    """
    result = run_python_with_mpi(3, program)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("-sizes", 1), b"unknown flag -sizes"),
        (("-sizes", 1, "-distributed", 1), b"unknown flag -sizes"),
        ((), b"add -distributed 1"),
    ],
    ids=str,
)
def test_inherited_launcher_variables_hide_no_error(flags, message):
    environment = os.environ | {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}
    assert message in run_training(*flags, expected_status=2, env=environment).stderr


@pytest.mark.parametrize(
    ("local_process_count", "bound_count", "thread_count", "expected_count"),
    [
        ("1", 1, None, 8),
        ("1", 4, None, 8),
        ("2", 1, 2, 8),
        ("1", 2, 2, 2),  # the binding has enough cores for -threads
        ("2", 4, None, 4),  # no core is idle
        ("8", 1, 4, 1),
        ("", 1, None, 1),  # another launcher
    ],
)
def test_a_core_binding_of_open_mpi_is_widened_if_cores_would_idle(
    monkeypatch, local_process_count, bound_count, thread_count, expected_count
):
    affinities = {0: set(range(bound_count)), os.getppid(): set(range(8))}
    monkeypatch.setenv("OMPI_COMM_WORLD_LOCAL_SIZE", local_process_count)
    monkeypatch.setattr(os, "getpgrp", os.getpid)
    monkeypatch.setattr(os, "sched_getaffinity", affinities.__getitem__)
    monkeypatch.setattr(os, "sched_setaffinity", affinities.__setitem__)
    with widen_core_binding(thread_count):
        assert len(affinities[0]) == expected_count
    assert len(affinities[0]) == bound_count
