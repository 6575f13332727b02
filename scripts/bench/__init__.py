"""rankvec's benchmark suites: comparisons with gensim, and the standalone suites that suites.py registers.

The peak memory of a child process is at least its parent's, so this package imports NumPy and matplotlib
lazily or in subprocesses.
"""


class BenchError(Exception):
    """A failure with a one-line message."""


class MissingDataError(BenchError):
    """The data directory lacks a file. Only the suites that need it are skipped."""
