"""Runs in the peer environment. Answers each JSON line `[function name, arguments]` with a JSON line."""

import json
import sys
import traceback

from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import load_facebook_model, save_facebook_model


def evaluate_vectors(path, questions_path, pair_paths, limit):
    vectors = KeyedVectors.load_word2vec_format(path, binary=True)
    accuracy, sections = vectors.evaluate_word_analogies(questions_path, restrict_vocab=limit)
    similarities = [vectors.evaluate_word_pairs(pairs, restrict_vocab=limit) for pairs in pair_paths]
    return {
        "accuracy": accuracy,
        "correct": [len(section["correct"]) for section in sections],
        "covered": [len(section["correct"]) + len(section["incorrect"]) for section in sections],
        "spearman": [float(spearman[0]) for _, spearman, _ in similarities],
        "unknown_percent": [unknown_percent for _, _, unknown_percent in similarities],
    }


def load_vectors(path, binary, vocabulary_path=None):
    vectors = KeyedVectors.load_word2vec_format(path, fvocab=vocabulary_path, binary=binary)
    counts = [int(vectors.get_vecattr(word, "count")) for word in vectors.index_to_key]
    return {"words": vectors.index_to_key, "matrix": vectors.vectors.tolist(), "counts": counts}


def save_vectors(path, binary, words, matrix):
    vectors = KeyedVectors(len(matrix[0]))
    vectors.add_vectors(words, matrix)
    vectors.save_word2vec_format(path, binary=binary)


def query_fasttext_model(path, queries):
    vectors = load_facebook_model(path).wv
    return {"words": vectors.index_to_key, "matrix": vectors[queries].tolist()}


def train_fasttext_model(path, sentences, queries):
    model = FastText(sentences, vector_size=8, min_count=1, bucket=500, epochs=2, workers=1)
    save_facebook_model(model, path)
    return model.wv[queries].tolist()


if __name__ == "__main__":
    exported = (evaluate_vectors, load_vectors, save_vectors, query_fasttext_model, train_fasttext_model)
    functions = {function.__name__: function for function in exported}
    for function_name, arguments in map(json.loads, sys.stdin):
        try:
            response = {"result": functions[function_name](**arguments)}
        except Exception:
            response = {"error": traceback.format_exc()}
        print(json.dumps(response), flush=True)
