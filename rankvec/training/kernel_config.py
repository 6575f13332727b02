"""The scalar parameters of the training kernels."""

from dataclasses import asdict, dataclass

from rankvec.settings import TrainConfig
from rankvec.training.parameters import get_max_offset
from rankvec.training.rules.batching import BatchShape, has_sliding_window
from rankvec.training.rules.optimizers import create_optimizer
from rankvec.training.rules.regularization import Regularization
from rankvec.training.rules.samplers import can_train_in_blocks, get_shared_pool_size
from rankvec.training.rules.target_weights import get_error_scale

MIN_GRADIENT_TIMES_RATE = 0.004  # `min_gradient` times the default learning rate
WEIGHT_RATE_SCALE = 5e-4  # small, because every example updates the context weights


@dataclass(frozen=True)
class KernelConfig:
    """Is converted to the struct of the same name in kernels/state.pxd, which explains the fields."""

    size: int
    cbow: bool
    window: int
    max_offset: int
    is_one_sided: bool
    reverse_threshold: int
    slides_window: bool
    max_line_errors: int
    restores_context_word: bool
    first_excluded_row: int
    input_decay: float
    output_decay: float
    decay_period: int
    negative: int
    max_trials: int
    keeps_first_draw: bool
    epsilon: float
    shared_pool_size: int
    min_gradient: float
    uses_zolu: bool
    zolu_slope: float
    skips_saturated_nodes: bool
    error_scale: float
    weight_rate_scale: float
    lane_count: int
    strip_length: int
    block_size: int
    slot_count: int

    @property
    def scratch_row_count(self) -> int:
        """One row for each example that a batch can have, and one more for each example of a block."""
        max_examples_per_position = 1 if self.cbow else 2 * self.max_offset
        return self.lane_count * self.strip_length * max_examples_per_position + self.block_size


def create_kernel_config(
    settings: TrainConfig, shape: BatchShape, regularization: Regularization
) -> KernelConfig:
    rounds_gradients = settings.negative and can_train_in_blocks(settings)
    return KernelConfig(
        size=settings.size,
        cbow=settings.cbow,
        window=settings.window,
        max_offset=get_max_offset(settings),
        is_one_sided=settings.context == "left",
        reverse_threshold=int(settings.reverse * 2**31),
        slides_window=has_sliding_window(settings),
        max_line_errors=create_optimizer(settings).max_line_errors,
        restores_context_word=settings.min_count <= 1 and settings.context == "both",  # it ignores order
        negative=settings.negative,
        max_trials=settings.max_trials,
        keeps_first_draw=settings.search == "first",
        epsilon=settings.epsilon,
        shared_pool_size=get_shared_pool_size(settings),
        min_gradient=MIN_GRADIENT_TIMES_RATE / settings.default_alpha if rounds_gradients else 0,
        uses_zolu=settings.activation == "zolu",
        zolu_slope=settings.zolu_slope,
        skips_saturated_nodes=settings.activation == "sigmoid" and settings.optimizer == "sgd",
        error_scale=get_error_scale(settings),
        weight_rate_scale=WEIGHT_RATE_SCALE,
        **asdict(regularization),
        **asdict(shape),
    )
