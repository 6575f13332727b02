"""Measures `tokenize` beside gensim's simple_preprocess, and the peak memory of `sequences`."""

import statistics
import sys
from functools import partial
from pathlib import Path

lazy import duckdb

from bench import BenchError, MissingDataError
from bench.corpora import open_corpus
from bench.markdown import format_table_header, format_table_row
from bench.peers import find_peer_python, is_peer_python_configured
from bench.process import run_command
from bench.suites import SuiteOptions

TEXT_FILES = ("ohsumed.tsv", "wiki-raw.txt", "korean.txt", "wiki-1.txt")
EVENT_COUNT, QUICK_EVENT_COUNT = 50_000_000, 20_000
EVENTS_PER_USER = 10
ITEM_COUNT = 1_000_000
QUICK_TEXT = 'She said, "Don\'t wait!" It was 3.14 km (or so) from the café.\n' * 2000

# Each program prints the seconds of its loop, without start-up and imports.
PROGRAM_TEMPLATE = """
from bench.timing import print_elapsed_seconds
{setup}
with print_elapsed_seconds(), open("text.txt", encoding="utf-8") as lines:
    for tokens in {expression}: pass
"""
GENSIM_PROGRAM = PROGRAM_TEMPLATE.format(
    setup="from gensim.utils import simple_preprocess", expression="map(simple_preprocess, lines)"
)
RANKVEC_PROGRAM = PROGRAM_TEMPLATE.format(
    setup="import sys, rankvec; tokenize_documents = rankvec.tokenize_documents",
    expression="tokenize_documents(lines, threads=int(sys.argv[1]))",
)


def run_builders_suite(options: SuiteOptions) -> None:
    text_names = ["generated text"] if options.quick else TEXT_FILES
    jobs = {f"tokenize {name}": partial(_measure_tokenize, name) for name in text_names}
    jobs["sequences"] = _measure_sequences
    print(format_table_header(["Job", "Input", "Seconds", "Peak MB", "gensim, seconds", "Speed-up"], 2))
    for name, measure_job in options.select_rows(jobs).items():
        try:
            with options.workspace.create_temporary_directory() as directory:
                rows = measure_job(options, directory)
        except MissingDataError as error:
            print(f"Skipping {name}: {error}", file=sys.stderr)
        else:
            print("\n".join(map(format_table_row, rows)), flush=True)


def _measure_tokenize(name: str, options: SuiteOptions, directory: Path) -> list[list[str]]:
    """The command's time includes its start-up and its output, which gensim's does not."""
    text_path = directory / "text.txt"
    if options.quick:
        text_path.write_text(QUICK_TEXT, encoding="utf-8")
    else:
        data_path = options.workspace.find_data_file(name, f"{name}.xz")
        with open_corpus(data_path) as stream, text_path.open("wb") as output:
            output.writelines(line.rpartition(b"\t")[2] for line in stream)  # a table's last column
    threads = str(options.thread_count)
    commands = {
        "`tokenize`": ["rankvec", "tokenize", "text.txt", "-output", "lines.txt", "-threads", threads],
        "`tokenize_documents`": [sys.executable, "-c", RANKVEC_PROGRAM, threads],
    }
    if is_peer_python_configured():
        commands["gensim"] = [find_peer_python(), "-c", GENSIM_PROGRAM]
    else:
        print("Skipping gensim: run `make peers`", file=sys.stderr)
    rounds = [
        {job: run_command(command, directory) for job, command in commands.items()}
        for _ in range(1 if options.quick else options.round_count)
    ]
    seconds = {
        job: statistics.median(float(results[job].stdout or results[job].seconds) for results in rounds)
        for job in commands
    }
    peer_seconds = seconds.pop("gensim", None)
    return [
        [
            *(job, f"{name}, {text_path.stat().st_size / 1e6:.1f} MB", f"{job_seconds:.2f}"),
            f"{max(results[job].peak_mb for results in rounds):.0f}",
            *((f"{peer_seconds:.2f}", f"{peer_seconds / job_seconds:.1f}×") if peer_seconds else ("", "")),
        ]
        for job, job_seconds in seconds.items()
    ]


def _measure_sequences(options: SuiteOptions, directory: Path) -> list[list[str]]:
    event_count = QUICK_EVENT_COUNT if options.quick else EVENT_COUNT
    name = options.workspace.ensure_file(f"events-{event_count}.csv", write_events, event_count, ITEM_COUNT)
    table_path = options.workspace.work_directory / name
    flags = (
        f"-user user -item item -time time -output lines.txt -ids users.txt -threads {options.thread_count}"
    )
    result = run_command(
        ["rankvec", "sequences", str(table_path.absolute()), *flags.split()],
        directory,
        {"TMPDIR": str(directory.absolute())},
    )
    with (directory / "lines.txt").open("rb") as lines:
        if (item_count := sum(line.count(b" ") + 1 for line in lines)) != event_count:
            raise BenchError(f"`sequences` wrote {item_count} of {event_count} events")
    description = f"{event_count:,} rows, {table_path.stat().st_size / 1e6:.0f} MB"
    return [["`sequences`", description, f"{result.seconds:.2f}", f"{result.peak_mb:.0f}", "", ""]]


def write_events(output_path: Path, event_count: int, item_count: int) -> None:
    """Writes events in random order, with up to `item_count` Zipf-like items and a year of ISO times."""
    connection = duckdb.connect()
    connection.execute("SET enable_progress_bar = false")
    connection.sql(f"""
        SELECT 'user' || hash(range) % {event_count // EVENTS_PER_USER} AS user,
            'item' || floor({item_count} ** (hash(range, 1) / 2 ** 64))::INTEGER AS item,
            TIMESTAMP '2024-01-01' + to_seconds(hash(range, 2) % 31536000) AS time
        FROM range({event_count})
    """).write_csv(str(output_path))
