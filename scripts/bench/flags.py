"""Parses word2vec's flags, and translates them for the peers."""

Flags = dict[str, str]
WORD2VEC_DEFAULTS = "-size 100 -window 5 -negative 5 -sample 1e-3 -iter 5 -cbow 1 -hs 0 -min-count 5"
CLASSIC_METHOD = "-objective logistic -activation sigmoid -optimizer sgd"
FASTTEXT_NAMES = {
    "-train": "-input",
    "-size": "-dim",
    "-window": "-ws",
    "-negative": "-neg",
    "-sample": "-t",
    "-iter": "-epoch",
    "-min-count": "-minCount",
    "-threads": "-thread",
    "-alpha": "-lr",
}


def parse_flags(text: str) -> Flags:
    """If a flag is repeated, its last value applies."""
    arguments = text.split()
    return dict(zip(arguments[::2], arguments[1::2], strict=True))


def format_arguments(flags: Flags) -> list[str]:
    return [argument for pair in flags.items() for argument in pair]


def add_word2vec_defaults(flags: Flags) -> Flags:
    """The peers' defaults differ from word2vec's, so every flag is passed to them explicitly."""
    complete_flags = parse_flags(WORD2VEC_DEFAULTS) | flags
    complete_flags.setdefault("-alpha", "0.05" if complete_flags["-cbow"] == "1" else "0.025")
    return complete_flags


def format_fasttext_arguments(flags: Flags) -> list[str]:
    flags = add_word2vec_defaults(flags)
    fasttext_flags = {name: flags[flag] for flag, name in FASTTEXT_NAMES.items()}
    fasttext_flags |= {"-loss": "hs" if flags["-hs"] == "1" else "ns", "-maxn": "0", "-verbose": "0"}
    return ["cbow" if flags["-cbow"] == "1" else "skipgram", *format_arguments(fasttext_flags)]
