"""The training cases. gensim runs once per round with a case's flags, and each row is compared with it."""

import os
from dataclasses import dataclass, field, replace

from bench.flags import CLASSIC_METHOD


@dataclass(frozen=True)
class Row:
    name: str
    flags: str = ""  # these override the case's flags
    program: str = "rankvec"
    environment: dict[str, str] = field(default_factory=dict)
    max_round_count: int | None = None


@dataclass(frozen=True)
class Case:
    flags: str
    rows: list[Row]
    corpus: str = "main"  # a key of corpora.CORPORA


LARGE_FLAGS = "-size 300 -window 8 -negative 15 -sample 1e-4"
BEST_RECIPE_FLAGS = "-size 384 -window 10 -negative 10 -sample 1e-4 -iter 15"
CLASSIC = Row("classic", CLASSIC_METHOD)
DEFAULTS = Row("defaults")
REPEATABLE = Row("repeatable", "-repeatable 1")


def add_previous_rows(*rows: Row) -> list[Row]:
    """Precedes each row with a run of another version, if RANKVEC_PREVIOUS has the path of its command."""
    if not (program := os.environ.get("RANKVEC_PREVIOUS")):
        return list(rows)
    return [
        each for row in rows for each in (replace(row, name=f"previous-{row.name}", program=program), row)
    ]


CASES = {
    "large": Case(
        LARGE_FLAGS,
        [
            *add_previous_rows(CLASSIC, DEFAULTS),
            Row("subwords", "-subwords 1"),
            Row("input-vectors", "-vectors input"),
            Row("fast-recipe", "-size 96 -window 8 -negative 4 -sample 1e-4 -iter 3 -alpha 0.1"),
            Row("best-recipe", BEST_RECIPE_FLAGS),
        ],
    ),
    "default": Case(
        "",
        [
            *add_previous_rows(CLASSIC, DEFAULTS),
            REPEATABLE,
            Row("window-50", "-window 50"),
            *add_previous_rows(
                Row("baseline-build", environment={"RANKVEC_SIMD": "baseline"}, max_round_count=1)
            ),
            Row("1-thread", "-threads 1"),
            Row("fasttext", program="fasttext", max_round_count=1),
        ],
    ),
    "skipgram": Case(
        "-cbow 0", [*add_previous_rows(CLASSIC, DEFAULTS), replace(REPEATABLE, max_round_count=1)]
    ),
    "skipgram-large": Case(f"-cbow 0 {LARGE_FLAGS}", [CLASSIC]),
    "hs-cbow": Case(
        "-hs 1 -negative 0",
        [*add_previous_rows(CLASSIC), replace(REPEATABLE, flags=f"{CLASSIC.flags} -repeatable 1")],
    ),
    "hs-skipgram": Case("-cbow 0 -hs 1 -negative 0", add_previous_rows(CLASSIC)),
}
LOGISTIC_FLAGS = "-objective logistic -vectors input"
CASES["gains"] = Case(
    "",
    [
        Row("zolu", f"{LOGISTIC_FLAGS} -optimizer sgd"),
        Row("scaled", f"{LOGISTIC_FLAGS} -activation sigmoid"),
        Row("scaled+zolu", LOGISTIC_FLAGS),
        Row("scaled+optrank", "-activation sigmoid -vectors input"),
        Row("scaled+zolu+optrank", "-vectors input"),
        Row("scaled+zolu+blend", "-objective logistic"),
        Row("classic-stepwise", f"{CLASSIC.flags} -pool 0"),
    ],
)
OTHER_FLAGS = ("-alpha 0.025", "-alpha 0.1", "-negative 1", "-negative 25", "-sample 0")
GENERALISATION_CASES = {
    "wiki-2": Case("", [DEFAULTS], "wiki-2"),
    "wiki-all": Case("", [DEFAULTS], "wiki-all"),
    "slice-1m": Case("", [DEFAULTS], "million-tokens"),
    "size-50": Case("-size 50", [DEFAULTS]),
    "size-200": Case("-size 200", [DEFAULTS]),
    "epochs-1": Case("-iter 1", [DEFAULTS]),
    "epochs-15": Case("-iter 15", [DEFAULTS]),
    "short-lines": Case("", [DEFAULTS], "three-word-lines"),
    "one-line": Case("", [DEFAULTS], "one-line"),
    "other-flags": Case("", [Row(flags.strip("-").replace(" ", "-"), flags) for flags in OTHER_FLAGS]),
    "start-up": Case("", [DEFAULTS], "megabyte"),
    "baskets": Case("", [DEFAULTS], "baskets"),
}
CASES |= GENERALISATION_CASES
