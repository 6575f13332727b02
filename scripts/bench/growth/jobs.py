"""The measured commands and Python calls.

They read the files of inputs.py, and the names of their outputs start with "out".
{epoch_count}, {thread_count} and {time_budget} are replaced before a job runs.
"""

from typing import NamedTuple

from bench.growth.inputs import QUERY_COUNT


class PythonCall(NamedTuple):
    statement: str  # its time includes the imports that it causes
    setup: str = ""


RUN_FLAGS = "-iter {epoch_count} -threads {thread_count}"
RUN_KEYWORDS = "iter={epoch_count}, threads={thread_count}"
TRAIN_COMMAND = f"rankvec train -train corpus.txt {RUN_FLAGS} -binary 1 -output out"
FILTER_FLAGS = "-threads {thread_count} -output out"
RESAMPLE_COUNT = 3  # the minimum; the time is proportional to it, and to the epochs
COMMANDS = {
    "`tokenize`": f"rankvec tokenize raw.txt {FILTER_FLAGS}",
    "`phrases`": "rankvec phrases -train corpus.txt -output out",
    "`sequences`": (
        f"rankvec sequences events.csv -user user -item item -time time -ids out.ids {FILTER_FLAGS}"
    ),
    "`walks`": f"rankvec walks edges.tsv {FILTER_FLAGS}",
    "`walks`, node2vec": f"rankvec walks edges.tsv -p 0.5 -q 2 {FILTER_FLAGS}",
    "`train`": TRAIN_COMMAND,
    "`train`, counting only": "rankvec train -train corpus.txt",
    "`word2vec` launcher": TRAIN_COMMAND.replace("rankvec train", "./word2vec"),
    **{
        f"`train {flags}`": f"{TRAIN_COMMAND} {flags}"
        for flags in (
            *("-cbow 0", "-hs 1 -negative 0", "-objective adaptive", "-objective wordrank"),
            *("-context-weights learned", "-context left", "-window 0", "-subwords 1"),
            *("-repeatable 1", "-holdout 0.01", "-classes 500", "-save-model out.model"),
            *("-checkpoint out.model", "-update trained.model"),
        )
    },
    "`train -resume`, finished": (
        "rankvec train -train corpus.txt -resume trained.model -binary 1 -output out"
    ),
    "`tune`": (
        "rankvec tune -train histories.txt -metric next-item -time-budget {time_budget} "
        "-threads {thread_count} -save-model out"
    ),
    "`distance`": "rankvec distance vectors.bin < question.txt",
    "`distance`, a model file": "rankvec distance vectors.model < question.txt",
    "`distance`, an int8 model file": "rankvec distance int8.model < question.txt",
    "`analogy`": "rankvec analogy vectors.bin < question.txt",
    f"`neighbours`, {QUERY_COUNT} words": "rankvec neighbours vectors.bin -words words.txt -output out",
    f"`recommend`, {QUERY_COUNT} histories": (
        f"rankvec recommend items.model first-histories.txt {FILTER_FLAGS}"
    ),
    f"`recommend`, every history, {QUERY_COUNT} candidates": (
        f"rankvec recommend items.model histories.txt -candidates items.txt {FILTER_FLAGS}"
    ),
    "`embed`": f"rankvec embed vectors.model corpus.txt {FILTER_FLAGS}.npy",
    "`embed`, subwords": f"rankvec embed subwords.model corpus.txt {FILTER_FLAGS}.npy",
    "`plot`": "rankvec plot vectors.bin one two three -output out.png",
    "`eval`": "rankvec eval vectors.bin sets",
    "`accuracy`": "rankvec accuracy vectors.bin < sets/questions-words.txt",
    "`compare`": (
        f"rankvec compare corpus-a.txt corpus-b.txt -resamples {RESAMPLE_COUNT} {RUN_FLAGS} -output out"
    ),
    "`align`": "rankvec align vectors.bin vectors.model -binary 1 -output out",
    "`convert` to text": "rankvec convert vectors.bin out",
    "`convert` to binary": "rankvec convert vectors.txt out -binary 1",
    "`convert` for the projector": "rankvec convert vectors.bin out -metadata out.words",
    **{
        f"`convert -format {flags}`": f"rankvec convert vectors.bin out -format {flags}"
        for flags in (
            *("glove", "numpy", "model", "model -precision float16", "model -precision int8"),
            *("model -subwords 1", "floret"),
        )
    },
    "`convert -format fasttext`": "rankvec convert subwords.model out -format fasttext",
    "`launchers`": "rankvec launchers .",
}

LOAD_VECTORS = "vectors = rankvec.load('vectors.bin')"
LOAD_ITEM_MODEL = "model = rankvec.load('items.model')"
PYTHON_CALLS = {
    "`tokenize_documents`": PythonCall(
        "for _ in rankvec.tokenize_documents('raw.txt', threads={thread_count}): pass"
    ),
    "`read_sequences`": PythonCall(
        "for _ in rankvec.read_sequences('events.csv', 'user', 'item', 'time', threads={thread_count}): pass"
    ),
    "`generate_walks`": PythonCall(
        "for _ in rankvec.generate_walks('edges.tsv', threads={thread_count}): pass"
    ),
    "`generate_walks`, from an array": PythonCall(
        "rankvec.generate_walks(edges)", "import numpy; edges = numpy.loadtxt('edges.tsv', int)"
    ),
    "`rankvec.train`, a path": PythonCall(f"rankvec.train('corpus.txt', {RUN_KEYWORDS})"),
    "`rankvec.train`, a generator": PythonCall(
        f"rankvec.train(map(str.split, open('corpus.txt')), {RUN_KEYWORDS})"
    ),
    "`rankvec.train`, from `tokenize_documents`": PythonCall(
        f"rankvec.train(rankvec.tokenize_documents('raw.txt'), {RUN_KEYWORDS})"
    ),
    "`rankvec.train`, from `generate_walks`": PythonCall(
        f"rankvec.train(rankvec.generate_walks('edges.tsv', count=1), {RUN_KEYWORDS})"
    ),
    "`tune_settings`": PythonCall(
        "result = rankvec.tune_settings('histories.txt', time_budget={time_budget}, threads={thread_count})\n"
        "print('The best trial of', result.trial_count)"
    ),
    "`rankvec.load`": PythonCall(LOAD_VECTORS),
    "`rankvec.load`, a model file and one vector": PythonCall("rankvec.load('vectors.model')['one']"),
    "`rankvec.load`, fastText": PythonCall("rankvec.load('fasttext.bin')"),
    "`rankvec.evaluate`": PythonCall("rankvec.evaluate(vectors, 'sets')", LOAD_VECTORS),
    "`save`": PythonCall("vectors.save('out.bin')", LOAD_VECTORS),
    "`save`, text": PythonCall("vectors.save('out.txt')", LOAD_VECTORS),
    "`save_model`": PythonCall("model.save_model('out')", "model = rankvec.load('trained.model')"),
    "`vectors[word]`, every word": PythonCall("[len(vectors[word]) for word in vectors]", LOAD_VECTORS),
    "`vectors[list]`, every word": PythonCall("vectors[vectors.words]", LOAD_VECTORS),
    "`get_similarity`, every word": PythonCall(
        "[vectors.get_similarity('one', word) for word in vectors]", LOAD_VECTORS
    ),
    "`most_similar`, 100 times": PythonCall(
        "[vectors.most_similar(word) for word in vectors.words[:100]]", LOAD_VECTORS
    ),
    f"`most_similar_batch`, {QUERY_COUNT} words": PythonCall(
        f"[*vectors.most_similar_batch(vectors.words[:{QUERY_COUNT}])]", LOAD_VECTORS
    ),
    "`most_similar_to_vector`": PythonCall("vectors.most_similar_to_vector(vectors.matrix[1])", LOAD_VECTORS),
    "`Vectors.analogy`": PythonCall("vectors.analogy('one', 'two', 'three')", LOAD_VECTORS),
    f"`recommend_items`, {QUERY_COUNT} histories": PythonCall(
        "model.recommend_items(map(str.split, open('first-histories.txt')))", LOAD_ITEM_MODEL
    ),
    "`recommend_items`, 100 single histories": PythonCall(
        "[model.recommend_items([line.split()]) for line in open('first-histories.txt').readlines()[:100]]",
        LOAD_ITEM_MODEL,
    ),
    "`embed_documents`": PythonCall(
        "model.embed_documents(map(str.split, open('corpus.txt')))", "model = rankvec.load('vectors.model')"
    ),
    "`compare_corpora`": PythonCall(
        f"rankvec.compare_corpora('corpus-a.txt', 'corpus-b.txt', resamples={RESAMPLE_COUNT}, {RUN_KEYWORDS})"
    ),
    "`align_vectors`": PythonCall("rankvec.align_vectors(vectors, vectors)", LOAD_VECTORS),
}
