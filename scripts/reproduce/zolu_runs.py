"""The runs for the Zolu paper's tables, and OptRank's skip-gram runs, which share their baselines."""

from bench.flags import CLASSIC_METHOD
from reproduce.optrank_runs import POOLED_MAX_TRIALS
from reproduce.runs import Run

QUERY_WORD = "meat"

_BASE_RUN = Run().override_flags("-size 100 -window 5 -negative 5 -sample 1e-3")
_CLASSIC_RUN = _BASE_RUN.override_flags(CLASSIC_METHOD)
_ZOLU_FLAGS = "-activation zolu"
_LEARNED_WEIGHT_FLAGS = "-context-weights learned"
_PAPER_RATES = {"CBOW": 0.05, "SG": 0.025}


def _build_variants(model: str, flags: str, rate_factors: tuple[float, ...]) -> dict[str, Run]:
    rate = _PAPER_RATES[model]
    baseline = _CLASSIC_RUN.override_flags(f"-cbow {int(model == 'CBOW')} {flags}").fix_rate(rate)
    methods = {
        model: baseline,
        f"ZL-{model}": baseline.override_flags(_ZOLU_FLAGS),
        f"LL-{model}": baseline.override_flags(_LEARNED_WEIGHT_FLAGS),
    }
    rows = {}
    for name, run in methods.items():
        rows[f"{name}, paper's rate"] = run
        rows[f"{name}, best rate"] = run.sweep_rates(*(rate * factor for factor in rate_factors))
    return rows


NEGATIVE_SAMPLING = {
    **_build_variants("CBOW", "", (0.5, 1, 2, 4)),
    "ZL-CBOW with LL, paper's rate": _CLASSIC_RUN.override_flags(
        f"-cbow 1 {_ZOLU_FLAGS} {_LEARNED_WEIGHT_FLAGS}"
    ).fix_rate(0.05),
    "rankvec's defaults, CBOW": _BASE_RUN,
    **_build_variants("SG", "", (1, 2, 4)),
    "rankvec's defaults, SG": _BASE_RUN.override_flags("-cbow 0"),
}
HIERARCHICAL_SOFTMAX = {
    **_build_variants("CBOW", "-hs 1 -negative 0", (0.5, 1, 2)),
    **_build_variants("SG", "-hs 1 -negative 0", (0.5, 1, 2)),
}


def _select_rows(*names: str) -> dict[str, Run]:
    return {name: NEGATIVE_SAMPLING[name] for name in names}


MAIN_COMPARISON = _select_rows("CBOW, paper's rate", "CBOW, best rate", "ZL-CBOW, paper's rate")
CBOW, TUNED_CBOW, ZL_CBOW = MAIN_COMPARISON.values()
MULTI_SEED_RUNS = MAIN_COMPARISON | _select_rows(
    "rankvec's defaults, CBOW", "SG, paper's rate", "ZL-SG, paper's rate"
)
WINDOWS = {window: f"-window {window}" for window in (2, 5, 9)}
VECTOR_SIZES = {size: f"-size {size}" for size in (100, 200, 300)}

SKIP_GRAM = {
    **_select_rows("SG, paper's rate", "SG, best rate"),
    "OptRank SG, paper's rate": NEGATIVE_SAMPLING["SG, paper's rate"].override_flags(
        f"-objective optrank -epsilon 0.5 -max-trials {POOLED_MAX_TRIALS}"
    ),
    **_select_rows("rankvec's defaults, SG"),
}
