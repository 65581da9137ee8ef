"""JAX kernels."""

import functools

import jax
import jax.numpy as jnp
import optax

from .registry import faulty, sound


def wide(value):
    """Upcast a 16-bit float array to float32, and leave anything else as it is."""
    if hasattr(value, "dtype") and jnp.issubdtype(value.dtype, jnp.floating):
        return value.astype(jnp.promote_types(value.dtype, jnp.float32))
    return value


def widened(kernel):
    """Compile a kernel that runs in at least float32 and rounds its result to the input's dtype.

    One compilation for each shape is quicker than eager mode's one for each primitive and shape.
    """

    @functools.partial(jax.jit, static_argnames=("params",))
    def compiled(x, tensors, params):
        return kernel(wide(x), *map(wide, tensors), **dict(params)).astype(x.dtype)

    @functools.wraps(kernel)
    def run(x, *tensors, **params):
        return compiled(x, tensors, tuple(params.items()))

    return run


def pick(x, target):
    return jnp.take_along_axis(x, target[:, None], axis=1)[:, 0]


@sound("sigmoid")
@widened
def sigmoid_native(x):
    return jax.nn.sigmoid(x)


@faulty("sigmoid", "the branch that where() discards overflows, and makes the gradient NaN")
@widened
def sigmoid_where_overflow(x):
    return jnp.where(x >= 0, 1 / (1 + jnp.exp(-x)), jnp.exp(x) / (1 + jnp.exp(x)))


@faulty("tanh", "sign(x)·tanh(|x|) has gradient 0 at exactly 0")
@widened
def tanh_by_symmetry(x):
    return jnp.sign(x) * jnp.tanh(jnp.abs(x))


@sound("leaky_relu")
@widened
def leaky_relu_native(x, negative_slope=0.01):
    return jax.nn.leaky_relu(x, negative_slope)


@faulty("prelu", "max(x, weight·x) picks the wrong branch for a weight above 1")
@widened
def prelu_as_max(x, weight):
    return jnp.maximum(x, weight.reshape(-1, *[1] * (x.ndim - 2)) * x)


@sound("softmax")
@widened
def softmax_undetached_max(x, dim=-1):
    weights = jnp.exp(x - x.max(dim, keepdims=True))
    return weights / weights.sum(dim, keepdims=True)


@faulty("softmax", "clips the logits to ±50 in place of subtracting the maximum")
@widened
def softmax_clipped_logits(x):
    weights = jnp.exp(jnp.clip(x, -50, 50))
    return weights / weights.sum(-1, keepdims=True)


@faulty("log_softmax", "stop_gradient covers the whole logsumexp, not only the maximum")
@widened
def log_softmax_stops_normaliser(x, dim=-1):
    return x - jax.lax.stop_gradient(jax.nn.logsumexp(x, dim, keepdims=True))


@faulty("l1_loss", "sqrt(d²) has a NaN gradient at zero error")
@widened
def l1_root_of_square(x, target):
    return jnp.sqrt(jnp.square(x - target)).mean()


@faulty("mse_loss", "optax's l2_loss is half of the squared error")
@widened
def mse_is_l2_loss(x, target):
    return optax.losses.l2_loss(x, target).mean()


@sound("smooth_l1_loss")
@widened
def smooth_l1_min_form(x, target):
    size = jnp.abs(x - target)
    inside = jnp.minimum(size, 1)
    return (0.5 * inside * inside + (size - inside)).mean()


@faulty("binary_cross_entropy", "where() hides log(0) from the value but not from the gradient")
@widened
def bce_single_where(p, target):
    positive = jnp.where(target > 0, target * jnp.log(p), 0)
    return -(positive + jnp.where(target < 1, (1 - target) * jnp.log1p(-p), 0)).mean()


@sound("binary_cross_entropy_with_logits")
@widened
def logits_optax(x, target):
    return optax.losses.sigmoid_binary_cross_entropy(x, target).mean()


@faulty("binary_cross_entropy_with_logits", "log1p(exp(x)) overflows")
@widened
def logits_naive_softplus(x, target):
    return (jnp.log1p(jnp.exp(x)) - x * target).mean()


@faulty("nll_loss", "scores ignored rows too: their negative labels wrap around")
@widened
def nll_wraps_ignored_labels(x, target, ignore_index=-100):
    return -pick(x, target % x.shape[1]).sum() / (target != ignore_index).sum()


def fused_cross_entropy(x, target, backward):
    """The mean loss, with `backward(gradient, upstream)` as its custom VJP."""

    def forward(x, target):
        log_p = jax.nn.log_softmax(x, axis=1)
        hot = jax.nn.one_hot(target, x.shape[1], dtype=x.dtype, axis=1)
        return -pick(log_p, target).mean(), (jnp.exp(log_p) - hot) / target.size

    loss = jax.custom_vjp(lambda x, target: forward(x, target)[0])
    loss.defvjp(forward, lambda gradient, upstream: (backward(gradient, upstream), None))
    return loss(x, target)


@sound("cross_entropy")
@widened
def ce_custom_vjp(x, target):
    return fused_cross_entropy(x, target, jnp.multiply)


@faulty("cross_entropy", "the custom VJP ignores the upstream")
@widened
def ce_vjp_ignores_upstream(x, target):
    return fused_cross_entropy(x, target, lambda gradient, _: gradient)


@sound("cross_entropy", params={"reduction": "none"})
@widened
def ce_optax_rows(x, target):
    return optax.losses.softmax_cross_entropy_with_integer_labels(jnp.moveaxis(x, 1, -1), target)
