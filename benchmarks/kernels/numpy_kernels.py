"""NumPy kernels, forward only."""

import functools

import numpy as np
from scipy import special

from .registry import faulty, sound


def wide(value):
    """Upcast a 16-bit float array to float32, and leave anything else as it is."""
    if isinstance(value, np.ndarray) and value.dtype.name in ("float16", "bfloat16"):
        return value.astype(np.float32)
    return value


def widened(kernel):
    """Run a kernel in at least float32, and round its result to the input's dtype."""

    @functools.wraps(kernel)
    def run(x, *tensors, **params):
        params = {name: wide(value) for name, value in params.items()}
        with np.errstate(all="ignore"):
            return np.asarray(kernel(wide(x), *map(wide, tensors), **params)).astype(x.dtype)

    return run


def pick(x, target):
    return np.take_along_axis(x, target[:, None], axis=1)[:, 0]


@sound("sigmoid")
@widened
def sigmoid_textbook(x):
    """exp(-x) overflows only where the answer is subnormal, and there is no gradient to spoil."""
    return 1 / (1 + np.exp(-x))


@faulty("sigmoid", "exp(-x) overflows in float16 while the answer is still representable")
@np.errstate(all="ignore")
def sigmoid_in_dtype(x):
    return np.reciprocal(np.ones_like(x) + np.exp(-x))


@sound("tanh")
def tanh_in_float64(x):
    return np.tanh(x.astype(np.float64))


@faulty("tanh", "flattens in memory order and reshapes in row-major order")
@widened
def tanh_memory_order(x):
    return np.tanh(x.ravel(order="K")).reshape(x.shape)


@faulty("relu", "fmax turns NaN into 0")
@widened
def relu_fmax(x):
    return np.fmax(x, 0)


@faulty("leaky_relu", "rounds the slope to float32, which float64 shows")
@widened
def leaky_relu_float32_slope(x, negative_slope=0.01):
    return np.where(x > 0, x, x * np.float32(negative_slope))


@sound("prelu")
@widened
def prelu_channels_moved_last(x, weight):
    moved = np.moveaxis(x, 1, -1)
    return np.moveaxis(np.where(moved < 0, moved * weight, moved), -1, 1)


@sound("softmax")
@widened
def softmax_sequential_sum(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.cumsum(-1)[..., -1:]


@faulty("softmax", "subtracts the maximum in the caller's array")
@np.errstate(all="ignore")
def softmax_shifts_in_place(x):
    result = special.softmax(wide(x), axis=-1).astype(x.dtype)
    x -= x.max(-1, keepdims=True)
    return result


@sound("log_softmax")
@widened
def log_softmax_scipy(x, dim=-1):
    return special.log_softmax(x, axis=dim)


@faulty("log_softmax", "subtracts the mean in place of the maximum")
@widened
def log_softmax_centres_on_mean(x):
    shifted = x - x.mean(-1, keepdims=True, where=np.isfinite(x))
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


@sound("l1_loss")
@widened
def l1_sequential_row_sums(x, target):
    return np.abs(x - target).cumsum(-1)[..., -1].sum() / x.size


@faulty("mse_loss", "divides by the batch size, not by the number of elements")
@widened
def mse_divides_by_batch(x, target):
    return np.square(x - target).sum() / len(x)


@faulty("smooth_l1_loss", "compares the signed error with beta")
@widened
def smooth_l1_signed_comparison(x, target):
    error = x - target
    return np.where(error < 1, 0.5 * error * error, np.abs(error) - 0.5).mean()


@sound("binary_cross_entropy")
@widened
def bce_xlogy(p, target):
    return -(special.xlogy(target, p) + special.xlog1py(1 - target, -p)).mean()


@faulty("binary_cross_entropy", "adds 1e-12 inside each log")
@widened
def bce_epsilon_in_log(p, target):
    return -(target * np.log(p + 1e-12) + (1 - target) * np.log(1 - p + 1e-12)).mean()


@sound("binary_cross_entropy_with_logits")
@widened
def logits_logaddexp(x, target):
    return (np.logaddexp(0, x) - x * target).mean()


@faulty("nll_loss", "normalises its input again, as if it held logits")
@widened
def nll_renormalises(x, target):
    return -pick(special.log_softmax(x, axis=1), target).mean()


@faulty("cross_entropy", "the running maximum starts at 0")
@widened
def ce_max_starts_at_zero(x, target):
    shifted = x - x.max(1, keepdims=True, initial=0)
    return (np.log(np.exp(shifted).sum(1)) - pick(shifted, target)).mean()


@faulty("cross_entropy", "the grid stops at 65,535 rows, and later rows add nothing")
@widened
def ce_capped_grid(x, target):
    return -pick(special.log_softmax(x, axis=1), target).ravel()[:65535].sum() / target.size
