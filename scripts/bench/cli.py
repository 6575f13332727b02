"""Runs rankvec's benchmark suites. An interrupted comparison with gensim resumes when it is run again."""

import argparse
from pathlib import Path

from bench import BenchError, MissingDataError
from bench.command_line import ArgumentParser, exit_on_failure, parse_positive_integer
from bench.comparison.cases import CASES
from bench.comparison.runner import CASE_GROUPS, CASE_NAMES, RESULT_LOG_NAME, print_report, run_cases
from bench.flags import Flags, parse_flags
from bench.source import compute_source_digest
from bench.suites import SUITES, SuiteOptions
from bench.workspace import Workspace

SUITE_NAMES = [*CASE_NAMES, *CASE_GROUPS, *SUITES]
ROW_NAMES = sorted({row.name for case in CASES.values() for row in case.rows})
STANDALONE_OPTIONS = {
    "--match": {"metavar": "TEXT", "nargs": "+", "help": "run only the rows whose names contain a TEXT"},
    "--train-flags": {"metavar": "FLAGS", "help": 'more flags for rankvec, as in --train-flags="-size 50"'},
    "--corpus": {"metavar": "FILE", "type": Path, "help": "a plain text file to use instead of DATA's"},
    "--cores": {"metavar": "N", "type": parse_positive_integer, "help": "cores to simulate (default: 64)"},
    "--quick": {"action": "store_true", "help": "generate tiny inputs, to check that the suite runs"},
}


def main() -> None:
    arguments = _parse_arguments()
    with exit_on_failure("bench"):
        if not arguments.report:
            options = _build_suite_options(arguments)
            options.workspace.work_directory.mkdir(parents=True, exist_ok=True)
            run_cases(arguments.case_names, arguments.skip, options)
            skipped_count = _run_standalone_suites(arguments.suite_names, options)
            if not arguments.case_names and skipped_count == len(arguments.suite_names):
                raise BenchError("no suite ran, because input files are missing")
        if arguments.case_names:
            print_report(
                arguments.case_names, arguments.work, None if arguments.report else compute_source_digest()
            )


def _build_parser() -> ArgumentParser:
    parser = ArgumentParser("bench", description=__doc__)
    add = parser.add_argument
    count = {"metavar": "N", "type": parse_positive_integer}
    add("data", metavar="DATA", type=Path, nargs="?", help="contains wiki-1.txt(.xz) or text8, and eval/")
    suite_help = f"{', '.join(SUITE_NAMES)} (default: large; all means every comparison with gensim)"
    add("--only", metavar="NAME", nargs="+", choices=SUITE_NAMES, help=suite_help)
    add("--threads", **count, default=2, help="training threads (default: %(default)s)")
    add("--rounds", **count, default=3, help="runs or seeds of a repeated row (default: %(default)s)")
    add("--epochs", **count, help="overrides the epoch counts, except the recommend suite's peers'")
    add("--work", metavar="DIR", type=Path, default="build/bench", help="for outputs (default: %(default)s)")

    add = parser.add_argument_group("comparisons with gensim").add_argument
    skip_help = ", ".join(ROW_NAMES)
    add("--skip", metavar="ROW", nargs="+", action="extend", default=[], choices=ROW_NAMES, help=skip_help)
    add("--report", action="store_true", help=f"run nothing; report {RESULT_LOG_NAME}, filtered by --only")

    add = parser.add_argument_group("standalone suites").add_argument
    for option, keywords in STANDALONE_OPTIONS.items():
        suite_names = ", ".join(name for name, suite in SUITES.items() if option in suite.supported_options)
        add(option, **keywords | {"help": f"{keywords['help']} [{suite_names}]"})
    return parser


def _parse_arguments() -> argparse.Namespace:
    parser = _build_parser()
    arguments = parser.parse_args()
    names = arguments.only or ["all" if arguments.report else "large"]
    arguments.suite_names = [name for name in SUITES if name in names]
    case_names = (case for name in names if name not in SUITES for case in CASE_GROUPS.get(name, [name]))
    arguments.case_names = list(dict.fromkeys(case_names))
    for option in STANDALONE_OPTIONS:
        if getattr(arguments, option.removeprefix("--").replace("-", "_")):
            for name in names:
                if name not in SUITES or option not in SUITES[name].supported_options:
                    parser.error(f"{option} does not apply to the suite {name}")
    if arguments.report and arguments.suite_names:
        parser.error(
            f"--report does not apply to the suite {arguments.suite_names[0]}, which stores no results"
        )
    if arguments.corpus and not arguments.corpus.is_file():
        parser.error(f"--corpus {arguments.corpus} is not a file")
    if not arguments.report and (arguments.data or arguments.case_names):
        parser.check_directories(arguments.data, arguments.work)
    return arguments


def _parse_train_flags(text: str) -> Flags:
    try:
        return parse_flags(text)
    except ValueError:
        raise BenchError(f"--train-flags needs a value after each flag: {text!r}") from None


def _build_suite_options(arguments: argparse.Namespace) -> SuiteOptions:
    return SuiteOptions(
        workspace=Workspace(arguments.data and arguments.data.resolve(), arguments.work.resolve()),
        thread_count=arguments.threads,
        round_count=arguments.rounds,
        epoch_count=arguments.epochs,
        row_patterns=arguments.match or [],
        train_flags=_parse_train_flags(arguments.train_flags or ""),
        corpus_path=arguments.corpus and arguments.corpus.resolve(),
        core_count=arguments.cores,
        quick=arguments.quick,
    )


def _run_standalone_suites(names: list[str], options: SuiteOptions) -> int:
    """Returns the number of suites that were skipped for missing data."""
    skipped_count = 0
    for name in names:
        print(f"\n## {name}\n", flush=True)
        try:
            SUITES[name].run_entry_point(options)
        except MissingDataError as error:
            print(f"Skipping {name}: {error}", flush=True)
            skipped_count += 1
    return skipped_count
