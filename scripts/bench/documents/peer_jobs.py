"""Usage: JOB ARGUMENT... Runs a job of gensim or scikit-learn on lines.txt, in the peer environment."""

import sys
import time
from pathlib import Path

import numpy as np
from gensim.models.doc2vec import Doc2Vec, TaggedDocument
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

INFERRED_DOCUMENT_COUNT = 500


def train_doc2vec(thread_count: str, epoch_count: str) -> None:
    """Writes documents.npy, and prints the seconds of training."""
    start_time = time.perf_counter()
    model = _train_dbow(int(thread_count), int(epoch_count))
    print(time.perf_counter() - start_time)
    np.save("documents.npy", model.dv.vectors)


def infer_doc2vec(thread_count: str, epoch_count: str) -> None:
    """Prints the documents that infer_vector handles per second, which does not depend on the training."""
    model = _train_dbow(int(thread_count), 1)
    lines = _read_lines()
    documents = [line.split() for line in lines[:: max(1, len(lines) // INFERRED_DOCUMENT_COUNT)]]
    start_time = time.perf_counter()
    for document in documents:
        model.infer_vector(document, epochs=int(epoch_count))
    print(len(documents) / (time.perf_counter() - start_time))


def score_vectors() -> None:
    """Prints the test accuracy of the rows of documents.npy."""
    print(_compute_accuracy(normalize(np.load("documents.npy"))))


def score_tfidf() -> None:
    """Prints the seconds of vectorizing, and the test accuracy."""
    start_time = time.perf_counter()
    features = TfidfVectorizer(analyzer=str.split, sublinear_tf=True).fit_transform(_read_lines())
    print(time.perf_counter() - start_time, _compute_accuracy(features))


def _train_dbow(thread_count: int, epoch_count: int) -> Doc2Vec:
    """Passes a list: `corpus_file` is faster, but its vectors score three points lower on Ohsumed."""
    documents = [TaggedDocument(line.split(), [index]) for index, line in enumerate(_read_lines())]
    return Doc2Vec(documents, dm=0, vector_size=300, epochs=epoch_count, workers=thread_count)


def _read_lines(path: str = "lines.txt") -> list[str]:
    return Path(path).read_text("utf-8").removesuffix("\n").split("\n")


def _compute_accuracy(features) -> float:
    splits, labels = np.array([line.split("\t")[:2] for line in _read_lines("documents.tsv")[1:]]).T
    is_training = splits == "train"
    classifier = LinearSVC(dual=True, random_state=0).fit(features[is_training], labels[is_training])
    return classifier.score(features[~is_training], labels[~is_training])


JOBS = {"doc2vec": train_doc2vec, "infer": infer_doc2vec, "score": score_vectors, "tfidf": score_tfidf}

if __name__ == "__main__":
    JOBS[sys.argv[1]](*sys.argv[2:])
