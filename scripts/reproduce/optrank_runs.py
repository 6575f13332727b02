"""The runs for the OptRank paper's tables."""

from reproduce.runs import Run

CORPUS_NAMES = ("main", "double", "quadruple")
RATES = (0.025, 0.05, 0.1)
POOLED_MAX_TRIALS = 8

_BASE_RUN = Run().override_flags("-size 300 -window 8 -negative 15 -sample 1e-3")
_PAPER_RUN = _BASE_RUN.override_flags("-optimizer sgd -activation sigmoid -alpha 0.025")
CBOW_P = _PAPER_RUN.override_flags("-objective logistic")
CBOW_A = _PAPER_RUN.override_flags("-objective adaptive")
OPTRANK = _PAPER_RUN.override_flags(f"-objective optrank -epsilon 0.5 -max-trials {POOLED_MAX_TRIALS}")
AS_PUBLISHED = OPTRANK.override_flags("-max-trials 200 -pool 0")
WORDRANK = Run().override_flags("-objective wordrank -size 300 -window 15")

# The paper's name for the method comes before the comma.
COMPARED_METHODS = {
    "CBOW-p, paper's rate": CBOW_P,
    "CBOW-p, best rate": CBOW_P.sweep_rates(*RATES, 0.2),
    "OptRank, paper's rate": OPTRANK,
    "OptRank, best rate": OPTRANK.sweep_rates(*RATES),
    "rankvec's defaults": _BASE_RUN,
    "CBOW-a, paper's rate": CBOW_A,
    "CBOW-a, best rate": CBOW_A.sweep_rates(*RATES),
    "WordRank": WORDRANK,
}


def _format_constant_weight_flags(weight: int) -> str:
    """With rho at 1e9 the rank is negligible, so the weight is log2(rho / phi)."""
    return f"-rank-rho {10**9} -rank-phi {10**9 // 2**weight}"


COMPONENT_ABLATIONS = {
    "CBOW-p": CBOW_P,
    "Neither: no search, weight 1": OPTRANK.override_flags(
        f"-max-trials 1 {_format_constant_weight_flags(1)}"
    ),
    "Weight alone: plain negatives": OPTRANK.override_flags("-search first"),
    "Search alone: weight 1": OPTRANK.override_flags(_format_constant_weight_flags(1)),
    "Search, constant weight 8": OPTRANK.override_flags(_format_constant_weight_flags(8)),
    "Both: OptRank": OPTRANK,
}
FACTORS = {
    "Negatives": {count: OPTRANK.override_flags(f"-negative {count}") for count in (2, 5, 15)},
    "Margin ε": {margin: OPTRANK.override_flags(f"-epsilon {margin}") for margin in (0, 0.5, 1)},
    "Most trials S": {
        max_trials: OPTRANK.override_flags(f"-max-trials {max_trials}")
        for max_trials in (1, 2, POOLED_MAX_TRIALS)
    },
}
SEARCH_RUNS = {
    (max_trials, draws): OPTRANK.replace_corpus("slice").override_flags(
        f"-max-trials {max_trials} -pool {size}"
    )
    for max_trials, pool in {
        2: 32,
        POOLED_MAX_TRIALS: 120,
        200: 3000,
    }.items()  # 15 searches, and no word twice
    for draws, size in (("pooled", pool), ("independent", 0))
}
