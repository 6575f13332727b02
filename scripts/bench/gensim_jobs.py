"""Usage: JOB ARGUMENT... Runs one of gensim's jobs, in the peer environment."""

import sys

from gensim.models import KeyedVectors, Phrases, Word2Vec
from gensim.models.word2vec import LineSentence

from bench.flags import Flags
from bench.timing import print_elapsed_seconds


def train_vectors(output_path: str, *arguments: str) -> None:
    _train_model(arguments).wv.save_word2vec_format(output_path, binary=True)


def train_on_baskets(input_vectors_path: str, output_vectors_path: str, *arguments: str) -> None:
    """Trains with a fixed window and writes both matrices. The printed time covers only the training."""
    with print_elapsed_seconds():
        model = _train_model(arguments, shrink_windows=False)
    model.wv.save_word2vec_format(input_vectors_path, binary=True)
    model.wv.vectors = model.syn1neg
    model.wv.save_word2vec_format(output_vectors_path, binary=True)


def train_from_lists(corpus_path: str, output_path: str, thread_count: str) -> None:
    with open(corpus_path, encoding="utf-8") as lines:
        sentences = [line.split() for line in lines]
    with print_elapsed_seconds():
        model = Word2Vec(sentences, alpha=0.05, workers=int(thread_count))
    model.wv.save_word2vec_format(output_path, binary=True)


def count_words(corpus_path: str) -> None:
    model = Word2Vec()
    with print_elapsed_seconds():
        model.scan_vocab(corpus_file=corpus_path)


def write_vectors(input_path: str, file_format: str, output_path: str) -> None:
    vectors = _read_vectors(input_path)
    with print_elapsed_seconds():
        vectors.save_word2vec_format(output_path, binary=file_format == "binary")


def load_vectors(input_path: str, file_format: str) -> None:
    with print_elapsed_seconds():
        _read_vectors(input_path, file_format)


def join_phrases(corpus_path: str, output_path: str) -> None:
    lines = LineSentence(corpus_path)
    phrases = Phrases(lines, min_count=5, threshold=100).freeze()  # rankvec's defaults
    with open(output_path, "w", encoding="utf-8") as output:
        output.writelines(" ".join(phrases[line]) + "\n" for line in lines)


def evaluate_analogies(input_path: str, questions_path: str) -> None:
    vectors = _read_vectors(input_path)
    print(vectors.evaluate_word_analogies(questions_path, restrict_vocab=len(vectors))[0])


def print_neighbours(input_path: str, word: str) -> None:
    print(_read_vectors(input_path).most_similar(word, topn=40))


def _train_model(arguments: tuple[str, ...], shrink_windows: bool = True) -> Word2Vec:
    flags: Flags = dict(zip(arguments[::2], arguments[1::2], strict=True))
    return Word2Vec(
        corpus_file=flags["-train"],
        vector_size=int(flags["-size"]),
        window=int(flags["-window"]),
        negative=int(flags["-negative"]),
        ns_exponent=float(flags.get("-power", 0.75)),
        sample=float(flags["-sample"]),
        epochs=int(flags["-iter"]),
        sg=1 - int(flags["-cbow"]),
        hs=int(flags["-hs"]),
        min_count=int(flags["-min-count"]),
        alpha=float(flags["-alpha"]),
        workers=int(flags["-threads"]),
        shrink_windows=shrink_windows,
    )


def _read_vectors(path: str, file_format: str = "binary") -> KeyedVectors:
    return KeyedVectors.load_word2vec_format(path, binary=file_format == "binary")


JOBS = {
    "train": train_vectors,
    "train_baskets": train_on_baskets,
    "from_lists": train_from_lists,
    "count": count_words,
    "write": write_vectors,
    "load": load_vectors,
    "phrases": join_phrases,
    "analogies": evaluate_analogies,
    "nearest": print_neighbours,
}

if __name__ == "__main__":
    JOBS[sys.argv[1]](*sys.argv[2:])
