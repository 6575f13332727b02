# Computes the gradient of each score, label - activation(score), and the corresponding loss.

from rankvec.kernels.simd cimport (
    WIDTH,
    clip_floats,
    compare_greater,
    compute_magnitude,
    compute_power_of_two,
    convert_to_floats,
    floats,
    ints,
    load_floats,
    mask_first_elements,
    select_floats,
    splat_float,
    store_floats,
    sum_elements,
    truncate_to_ints,
)
from rankvec.kernels.state cimport KernelConfig


cdef enum:
    SIGMOID_LIMIT = 6  # word2vec's sigmoid is 0 or 1 beyond this


cdef inline floats compute_zolu(floats score, float slope) noexcept nogil:
    """Our reconstruction of the Zolu function: the paper's available text has lost its equations."""
    return clip_floats(score * splat_float(slope), 0, 1)


cdef inline floats compute_zolu_gradient(
    floats score, floats label, float slope, floats* loss
) noexcept nogil:
    cdef floats prediction = compute_zolu(score, slope), gradient = label - prediction
    loss[0] = gradient * ((gradient * splat_float(0.5) + prediction) * splat_float(1 / slope) - score)
    return gradient


cdef inline floats evaluate_polynomial(floats x, const float* coefficients, int count) noexcept nogil:
    """`coefficients` starts with that of the highest power."""
    cdef floats value = splat_float(coefficients[0])
    cdef int index
    for index in range(1, count):
        value = value * x + splat_float(coefficients[index])
    return value


cdef inline floats compute_negative_exp(floats x) noexcept nogil:
    """Returns exp(-x) for x >= 0, with an error below 1e-6."""
    cdef float[6] coefficients = [-0.00100428, 0.00934553, -0.05540937, 0.24021485, -0.69314695, 1]
    cdef floats exponent = x * splat_float(1.44269504), max_exponent = splat_float(60)
    exponent = select_floats(compare_greater(max_exponent, exponent), exponent, max_exponent)  # also NaN
    cdef ints integer_part = truncate_to_ints(exponent)
    cdef floats fraction = exponent - convert_to_floats(integer_part)
    return compute_power_of_two(-integer_part) * evaluate_polynomial(fraction, coefficients, 6)


cdef inline floats compute_log1p(floats x) noexcept nogil:
    """Returns log(1 + x) for x in [0, 1], with an error below 1e-5."""
    cdef float[6] coefficients = [-0.02397228, 0.10148154, -0.21027672, 0.32528839, -0.49937151, 0.99999178]
    return x * evaluate_polynomial(x, coefficients, 6)


cdef inline floats compute_sigmoid_gradient(floats score, floats label, floats* loss) noexcept nogil:
    cdef floats zero = splat_float(0), one = splat_float(1)
    cdef ints is_positive = compare_greater(score, zero)
    cdef floats magnitude = compute_magnitude(score)
    cdef floats odds = compute_negative_exp(magnitude)
    cdef floats tail = select_floats(
        compare_greater(magnitude, splat_float(SIGMOID_LIMIT)), zero, odds / (one + odds)
    )
    loss[0] = compute_log1p(odds) + select_floats(is_positive, one - label, label) * magnitude
    return label - select_floats(is_positive, one - tail, tail)


cdef inline floats compute_gradient(
    const KernelConfig* config, floats score, floats label, floats* loss
) noexcept nogil:
    if config.uses_zolu:
        return compute_zolu_gradient(score, label, config.zolu_slope, loss)
    return compute_sigmoid_gradient(score, label, loss)


cdef inline float compute_gradients(
    const KernelConfig* config, float* scores, const float* labels, const float* weights, int count
) noexcept nogil:
    """Replaces each score with its weighted gradient, and returns the weighted loss."""
    cdef floats gradient, weight, loss, losses = splat_float(0)
    cdef int index = 0
    while index < count:
        gradient = compute_gradient(config, load_floats(scores + index), load_floats(labels + index), &loss)
        weight = load_floats(weights + index)
        store_floats(scores + index, weight * gradient)
        losses += select_floats(mask_first_elements(count - index), weight * loss, splat_float(0))
        index += WIDTH
    return sum_elements(losses)
