"""Selects the trainer that implements an objective."""

from rankvec.corpus.dataset import Dataset
from rankvec.settings import TrainConfig
from rankvec.training.context_trainer import ContextTrainer
from rankvec.training.rules.warm_start import WarmStartState
from rankvec.training.trainer import Trainer
lazy from rankvec.training.wordrank.trainer import WordRankTrainer


def create_trainer(
    dataset: Dataset, settings: TrainConfig, warm_start: WarmStartState | None = None
) -> Trainer:
    """Returns the trainer of `settings.objective`, for as many processes as `dataset.communicator` has."""
    if settings.objective == "wordrank":
        return WordRankTrainer(dataset, settings)
    return ContextTrainer(dataset, settings, warm_start)
