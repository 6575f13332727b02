"""One training run. Equal runs are the same command, whichever table uses them."""

from dataclasses import dataclass, replace

from bench.flags import Flags, format_arguments, parse_flags

SEEDS = (1, 2, 3)


@dataclass(frozen=True)
class Run:
    flag_pairs: tuple[tuple[str, str], ...] = (("-seed", "1"),)
    corpus: str = "main"  # a key of corpora.CORPORA
    sweep: tuple[Run, ...] = ()  # if not empty, the best of these runs determines -alpha

    def __str__(self) -> str:
        flags = self.flags | ({"-alpha": "best"} if self.sweep else {})
        return " ".join(format_arguments(flags))

    @property
    def flags(self) -> Flags:
        return dict(self.flag_pairs)

    @property
    def is_wordrank(self) -> bool:
        return self.flags.get("-objective") == "wordrank"

    def override_flags(self, flags: str) -> Run:
        return replace(self, flag_pairs=tuple(sorted((self.flags | parse_flags(flags)).items())))

    def replace_corpus(self, corpus: str) -> Run:
        return replace(self, corpus=corpus)

    def fix_rate(self, rate: float | str) -> Run:
        return replace(self.override_flags(f"-alpha {rate}"), sweep=())

    def sweep_rates(self, *rates: float) -> Run:
        """Returns a run at the best of `rates`. Later changes of corpus, seed or flags keep this sweep."""
        return replace(self, sweep=tuple(self.fix_rate(rate) for rate in rates))

    def expand_seeds(self) -> list[Run]:
        return [self.override_flags(f"-seed {seed}") for seed in SEEDS]
