"""The options that determine the trained vectors. A checkpoint stores their values."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from rankvec.errors import SettingError
from rankvec.settings.declaration import UpdatePolicy, collect_options, declare_option
from rankvec.settings.requirements import (
    CBOW,
    LEFT_CONTEXT,
    NEGATIVES,
    NOT_BASELINE,
    OPTRANK,
    POSITIVE_POWER,
    RANK_OBJECTIVE,
    SCALED,
    SUBWORDS,
    WINDOW,
    ZOLU,
)

MAX_DRAWS = 1_000_000  # the limit of -negative times -max-trials
MAX_POOLED_TRIALS = 32  # most searches end long before this, but every word of a pool is scored
MAX_NGRAM_LENGTH = 32
MAX_BUCKET_COUNT = 2**31 - 1  # fastText's files store it as a signed 32-bit integer
DEFAULT_POWER = 0.75
PUBLISHED_RANK_PHI = 100.0
# word2vec's method
CLASSIC_DEFAULTS = frozendict(objective="logistic", activation="sigmoid", optimizer="sgd")
_IMPLIES_OPTRANK = frozendict(objective="optrank")


def _check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
    except LookupError:
        raise SettingError(f"-encoding {encoding} is not a known text encoding") from None


def _choose_power(config: TrainConfig) -> float:
    if config.objective == "adaptive":
        return 0.005
    return 0.0 if config.context == "left" else DEFAULT_POWER  # at 0, a score includes the word's frequency


def _choose_rank_phi(config: TrainConfig) -> float | None:
    if config.rank_rho is not None:
        return config.rank_rho + 1
    is_published_optrank = config.objective == "optrank" and config.optimizer == "sgd"
    return PUBLISHED_RANK_PHI if is_published_optrank or config.objective == "wordrank" else None


def _choose_schedule_policy(stored: TrainConfig, given: Mapping[str, Any]) -> UpdatePolicy:
    """New items need as many epochs as the old ones had, at the rate that was tuned for them."""
    return "inherited" if stored.context == "left" else "reset"


def _declare_subword_option(help: str, maximum: int) -> Any:
    return declare_option(
        "Subwords",
        f"{help} It implies -subwords 1.",
        default_help="automatic",
        minimum=1,
        maximum=maximum,
        requires=(SUBWORDS,),
        implies=frozendict(subwords=True),
        used_by_wordrank=True,
        on_update=lambda _, given: "inherited" if given.get("subwords", True) else "reset",
    )


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """The resolved value of each option; `resolve_config` creates it. None is a default that is no value."""

    encoding: str | None = declare_option(
        "Corpus",
        "The corpus's text encoding.",
        default_help="bytes as they are",
        check=_check_encoding,
        used_by_wordrank=True,
        on_update="reset",
    )
    min_count: int = declare_option(
        "Corpus", "Drop words that occur fewer times.", default=5, minimum=0, used_by_wordrank=True
    )
    max_vocab: int | None = declare_option(
        "Corpus",
        "Keep only this many of the most frequent words.",
        default_help="no limit",
        minimum=1,
        used_by_wordrank=True,
        on_update="reset",
    )
    sample: float = declare_option(
        "Corpus",
        "Subsample words above this frequency; 0 keeps all.",
        default=lambda config: 0.0 if config.context == "left" else 1e-3,
        default_help="0.001; 0 with -context left",
        minimum=0,
    )

    size: int = declare_option(
        "Model",
        "Dimensions of a vector.",
        default=100,
        minimum=1,
        maximum=2**31 - 64,
        used_by_wordrank=True,
        on_update="fixed",
    )
    window: int = declare_option(
        "Model",
        "Maximum distance of a context word; 0 takes the whole line.",
        default=5,
        minimum=0,
        maximum=2**31 - 1,
        used_by_wordrank=True,
        on_update=lambda stored, _: "fixed" if stored.context_weights == "learned" else "inherited",
    )
    cbow: bool = declare_option("Model", "1 is CBOW, 0 is skip-gram.", default=True, on_update="fixed")
    context: Literal["both", "left"] = declare_option(
        "Model",
        "left predicts each word from the earlier ones only, as for recommending the next item.",
        default="both",
        requires=(WINDOW,),
        on_update="fixed",
    )
    recency: float = declare_option(
        "Model",
        "With -context left, the context word at distance k has the weight 1 / k^X.",
        default=1.0,
        minimum=0,
        maximum=10,
        requires=(LEFT_CONTEXT, CBOW),
        unused_value=0.0,
    )
    reverse: float = declare_option(
        "Model",
        "With -context left, predict this fraction of the words from the later ones instead.",
        default=0.0,
        minimum=0,
        maximum=0.5,
        requires=(LEFT_CONTEXT,),
        unused_value=0.0,
    )
    negative: int = declare_option(
        "Model", "Negatives for each example; 0 is none.", default=5, minimum=0, maximum=MAX_DRAWS
    )
    hs: bool = declare_option(
        "Model", "Hierarchical softmax. Add -negative 0 to use it alone.", default=False, on_update="fixed"
    )
    context_weights: Literal["uniform", "learned"] = declare_option(
        "Model",
        "learned weights each offset in the window (our reconstruction of LL-CBOW and LL-SG).",
        default="uniform",
        requires=(WINDOW,),
        on_update="fixed",
    )
    vectors: Literal["blend", "input"] = declare_option(
        "Model",
        "blend mixes some of each word's output vector into it; input writes word2vec's raw matrix.",
        default=lambda config: "blend" if config.negative and config.optimizer == "scaled" else "input",
        default_help="blend; input with -optimizer sgd, -negative 0 or -output-context",
        requires=(NEGATIVES.restrict_to("blend"),),
        used_by_wordrank=True,
        on_update=lambda _, given: "fixed" if given.get("freeze") else "inherited",
    )

    subwords: bool = declare_option(
        "Subwords",
        "1 fits character n-grams after training. They improve the vectors, and give unknown words one.",
        default=False,
        used_by_wordrank=True,
        on_update=lambda _, given: "reset" if given.keys() & {"minn", "maxn", "bucket"} else "inherited",
    )
    minn: int | None = _declare_subword_option("Characters in the shortest n-gram.", MAX_NGRAM_LENGTH)
    maxn: int | None = _declare_subword_option("Characters in the longest n-gram.", MAX_NGRAM_LENGTH)
    bucket: int | None = _declare_subword_option("Hash buckets for the n-grams.", MAX_BUCKET_COUNT)

    objective: Literal["optrank", "logistic", "adaptive", "wordrank"] = declare_option(
        "Method",
        "optrank searches for hard negatives and weights targets by rank; logistic is word2vec's. "
        "adaptive (our reconstruction of CBOW-a) and wordrank are the baselines of OptRank's paper.",
        default=lambda config: "optrank" if config.negative else "logistic",
        default_help="optrank; logistic with -negative 0",
        requires=(
            NEGATIVES.restrict_to("optrank"),
            NEGATIVES.restrict_to("adaptive"),
            POSITIVE_POWER.restrict_to("adaptive"),
        ),
        used_by_wordrank=True,
        on_update="fixed",
    )
    activation: Literal["zolu", "sigmoid"] = declare_option(
        "Method",
        "zolu is our reconstruction of the Zolu function, clip(slope * score, 0, 1); sigmoid is word2vec's.",
        default=lambda config: "sigmoid" if config.hs else "zolu",
        default_help="zolu; sigmoid with -hs 1",
        on_update="fixed",
    )
    zolu_slope: float = declare_option(
        "Method",
        "The slope of Zolu's ramp.",
        default=0.5,
        minimum=0.001,
        maximum=1000,
        requires=(ZOLU,),
        unused_value=0.0,
        implies=frozendict(activation="zolu"),
    )
    optimizer: Literal["scaled", "sgd"] = declare_option(
        "Method",
        "scaled gives rare words a higher rate, and regularizes; sgd has the published rules.",
        default="scaled",
        on_update="fixed",
    )
    weight_decay: float | None = declare_option(
        "Method",
        "How strongly each update shrinks a vector.",
        default_help="estimated from the corpus",
        minimum=0,
        maximum=1,
        requires=(SCALED,),
    )
    power: float = declare_option(
        "Method",
        "Negatives are drawn in proportion to count^power. For adaptive, their mean relative rank.",
        default=_choose_power,
        default_help=f"{DEFAULT_POWER}; 0 with -context left; 0.005 for adaptive",
        requires=(NEGATIVES,),
        unused_value=0.0,
    )
    pool: int | None = declare_option(
        "Method",
        "Drawn words that a block of examples shares; 0 draws for each example, as published.",
        default_help="-negative times -max-trials, rounded up to a multiple of 4; "
        f"0 above {MAX_POOLED_TRIALS} trials",
        minimum=0,
        maximum=MAX_DRAWS,
        requires=(NOT_BASELINE, NEGATIVES),
    )

    epsilon: float = declare_option(
        "OptRank",
        "A search ends at a word within this margin of the target.",
        default=0.5,
        requires=(OPTRANK, NEGATIVES),
        unused_value=0.0,
        implies=_IMPLIES_OPTRANK,
    )
    max_trials: int = declare_option(
        "OptRank",
        "Maximum draws in a search.",
        default=2,
        minimum=1,
        maximum=MAX_DRAWS,
        requires=(OPTRANK, NEGATIVES),
        unused_value=1,
        implies=_IMPLIES_OPTRANK,
    )
    search: Literal["best", "first"] = declare_option(
        "OptRank",
        "The draw that becomes the negative. With first, a search serves only to weight the target.",
        default="best",
        requires=(OPTRANK, NEGATIVES),
        unused_value="best",
        implies=_IMPLIES_OPTRANK,
    )
    # Each of these two follows from the other, so an update that is given one does not inherit the other.
    rank_phi: float | None = declare_option(
        "OptRank",
        "The target's weight is log2((rank + rho) / phi).",
        default=_choose_rank_phi,
        default_help="in proportion to the vocabulary; 100 with -optimizer sgd",
        exclusive_minimum=0,
        maximum=10**9,
        requires=(RANK_OBJECTIVE, NEGATIVES),
        implies=_IMPLIES_OPTRANK,
        used_by_wordrank=True,
        on_update=lambda _, given: "reset" if "rank_rho" in given else "inherited",
    )
    rank_rho: float | None = declare_option(
        "OptRank",
        "See -rank-phi. At least phi - 1.",
        default=lambda config: None if config.rank_phi is None else config.rank_phi - 1,
        default_help="phi - 1",
        exclusive_minimum=-1,
        maximum=10**9,
        requires=(RANK_OBJECTIVE, NEGATIVES),
        implies=_IMPLIES_OPTRANK,
        used_by_wordrank=True,
        on_update=lambda _, given: "reset" if "rank_phi" in given else "inherited",
    )

    iter: int = declare_option(
        "Run",
        "Epochs: passes over the corpus.",
        default=5,
        minimum=1,
        used_by_wordrank=True,
        on_update=_choose_schedule_policy,
    )
    alpha: float = declare_option(
        "Run",
        "Initial learning rate.",
        default=lambda config: config.default_alpha,
        default_help="0.05 for CBOW, 0.025 for skip-gram",
        exclusive_minimum=0,
        used_by_wordrank=True,
        on_update=_choose_schedule_policy,
    )
    threads: int | None = declare_option(
        "Run",
        "Threads, capped at the usable cores.",
        default_help="all usable cores",
        minimum=1,
        used_by_wordrank=True,
        on_update="reset",
    )
    seed: int = declare_option(
        "Run", "Seed of all random choices.", default=1, minimum=0, used_by_wordrank=True, on_update="reset"
    )
    repeatable: bool = declare_option(
        "Run",
        "1 gives the same bytes for a seed on any number of threads.",
        default=False,
        requires=(NOT_BASELINE,),
        on_update="reset",
    )
    holdout: float = declare_option(
        "Run",
        "Score on this fraction of the lines, up to 0.5, and do not train on it.",
        default=0.0,
        minimum=0,
        maximum=0.5,
        on_update="reset",
    )

    freeze: bool = declare_option(
        "Long runs",
        "With -update, 1 keeps the old words' vectors bit for bit.",
        default=False,
        needs_one_of=("update", "resume"),
        on_update="reset",
    )

    @property
    def default_alpha(self) -> float:
        return 0.05 if self.cbow else 0.025

    @property
    def rank_constants(self) -> tuple[float, float]:
        """`rank_phi` and `rank_rho`, or the published values if they are None."""
        if self.rank_phi is None or self.rank_rho is None:
            return PUBLISHED_RANK_PHI, PUBLISHED_RANK_PHI - 1
        return self.rank_phi, self.rank_rho

    def get_option_values(self) -> dict[str, Any]:
        """Returns options that resolve to this configuration, with None for those that are unused."""
        is_wordrank = self.objective == "wordrank"
        return {
            name: None
            if self.is_unused(name) or (is_wordrank and not option.used_by_wordrank)
            else getattr(self, name)
            for name, option in CONFIG_OPTIONS.items()
        }

    def is_unused(self, name: str) -> bool:
        """Whether the option `name` has its declared `unused_value`, because the method does not read it."""
        option = CONFIG_OPTIONS[name]
        return option.unused_value is not None and option.find_unmet_requirement(None, self) is not None

    def check_consistency(self) -> None:
        """Checks the limits that involve the values of two options."""
        if not self.negative and not self.hs:
            raise SettingError("-hs 0 with -negative 0 leaves nothing to train; enable one of them")
        if self.negative * self.max_trials > MAX_DRAWS:
            raise SettingError(f"-negative times -max-trials must be at most {MAX_DRAWS}")
        if self.minn is not None and self.maxn is not None and self.minn > self.maxn:
            raise SettingError(f"-minn {self.minn} must be at most -maxn {self.maxn}")
        phi, rho = self.rank_constants
        if rho < phi - 1 - 1e-6:
            raise SettingError(
                f"-rank-rho {rho:g} is below -rank-phi {phi:g} minus 1, "
                "which would give well-ranked targets a negative weight"
            )


CONFIG_OPTIONS = collect_options(TrainConfig)
