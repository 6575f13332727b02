"""The conditions under which options may be used. Each declaration lists those that apply to it."""

from rankvec.settings.declaration import Requirement

NEGATIVES = Requirement("-negative above 0", lambda config: config.negative > 0)
WINDOW = Requirement("-window above 0", lambda config: config.window > 0)
POSITIVE_POWER = Requirement("-power above 0", lambda config: config.power > 0)
CBOW = Requirement("-cbow 1", lambda config: config.cbow)
LEFT_CONTEXT = Requirement("-context left", lambda config: config.context == "left")
SCALED = Requirement("-optimizer scaled", lambda config: config.optimizer == "scaled")
ZOLU = Requirement("-activation zolu", lambda config: config.activation == "zolu")
SUBWORDS = Requirement("-subwords 1", lambda config: config.subwords)
NOT_REPEATABLE = Requirement("-repeatable 0", lambda config: not config.repeatable)
OPTRANK = Requirement("-objective optrank", lambda config: config.objective == "optrank")
RANK_OBJECTIVE = Requirement(
    "-objective optrank or wordrank", lambda config: config.objective in ("optrank", "wordrank")
)
# The baselines, adaptive and wordrank, support only uninterrupted training in one process.
NOT_BASELINE = Requirement(
    "-objective optrank or logistic", lambda config: config.objective in ("optrank", "logistic")
)
