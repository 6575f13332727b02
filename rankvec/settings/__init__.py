"""The options of `train`: their declarations, the values that a user gave, and the resolved configuration.

A new option is one field, in config.py if it affects the trained vectors and in files.py otherwise. The flag,
its help, the Python keyword and the checks all follow from that field.
"""

from rankvec.settings.config import (
    CLASSIC_DEFAULTS,
    CONFIG_OPTIONS,
    DEFAULT_POWER,
    MAX_POOLED_TRIALS,
    TrainConfig,
)
from rankvec.settings.files import RUN_OPTIONS, OutputFiles, RunFiles
from rankvec.settings.options import OPTIONS, TrainOptions
from rankvec.settings.resolution import (
    create_config,
    resolve_config,
    resolve_resume_config,
    resolve_update_config,
)

__all__ = [
    "CLASSIC_DEFAULTS",
    "CONFIG_OPTIONS",
    "DEFAULT_POWER",
    "MAX_POOLED_TRIALS",
    "OPTIONS",
    "RUN_OPTIONS",
    "OutputFiles",
    "RunFiles",
    "TrainConfig",
    "TrainOptions",
    "create_config",
    "resolve_config",
    "resolve_resume_config",
    "resolve_update_config",
]
