"""How each of torch's ops rounds: not at all, once, as a sum does, or as its parts do."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch._decomp import decomposition_table

from opgauge_backends.torch.simulation.parts import PARTS
from opgauge_backends.torch.simulation.tape import mapped, tensors_in

aten = torch.ops.aten


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_STEPS = _names(
    """ceil floor frac round trunc sign sgn heaviside copysign floor_divide fmod remainder
    threshold threshold_backward hardtanh_backward hardshrink hardshrink_backward
    softshrink_backward"""
)
"""They jump, without a comparison that would show."""
_EXACT = _STEPS | _names(
    """_to_copy clone copy _unsafe_view cat stack flip roll repeat tril triu constant_pad_nd
    where masked_fill masked_select masked_scatter gather scatter index index_select index_fill
    index_copy embedding take select_backward slice_backward diagonal_backward as_strided_scatter
    max min amax amin aminmax maximum minimum fmax fmin clamp clamp_min clamp_max sort topk kthvalue
    median cummax cummin abs neg relu hardtanh nan_to_num fill zero zeros ones full empty
    empty_strided zeros_like ones_like full_like empty_like new_zeros new_ones new_full new_empty
    new_empty_strided scalar_tensor arange eye max_pool2d_with_indices
    max_pool2d_with_indices_backward eq ne lt le gt ge isnan isinf isposinf isneginf signbit any all
    logical_not logical_and logical_or argmax argmin"""
)
_ARITHMETIC = _names("add sub rsub mul div reciprocal sqrt linspace")
_FUNCTIONS = _names(
    """rsqrt pow exp exp2 expm1 log log2 log10 log1p erf erfc tanh sigmoid sin cos tan sinh cosh
    asin acos atan atan2 asinh acosh atanh xlogy"""
)
"""So is any other elementwise op for which torch has no decomposition."""
_PRODUCTS = _names("mm bmm mv dot addmm baddbmm addmv convolution convolution_backward")
_SUMS = _names(
    """sum mean nansum cumsum trace scatter_add index_add index_put _index_put_impl
    embedding_dense_backward avg_pool2d avg_pool2d_backward _adaptive_avg_pool2d
    _adaptive_avg_pool2d_backward unfold_backward"""
)
_SELECTIONS = _names("max min amax amin aminmax sort topk kthvalue median max_pool2d_with_indices")
_TAKE_MASKS = _names("index index_put _index_put_impl masked_select masked_scatter nonzero")
_FACTORIES = _names("zeros ones full empty empty_strided eye arange")

Spread = Callable[..., Any]
"""From an op, its arguments and its result, to the size that its rounding error is relative to."""


@cache
def name_of(func: Any) -> str:
    return func.overloadpacket.__name__.removesuffix("_")


@cache
def is_in_place(func: Any) -> bool:
    return func.overloadpacket.__name__.endswith("_")


def is_product(func: Any) -> bool:
    return name_of(func) in _PRODUCTS


def selects(func: Any) -> bool:
    """Whether its gradient goes to one of several equal elements, or is shared among them."""
    return name_of(func) in _SELECTIONS


def is_smooth(func: Any) -> bool:
    """Although its parts hold a comparison."""
    return name_of(func) in ("_softmax_backward_data", "_log_softmax_backward_data")


def branches(func: Any, args: Any, kwargs: Any, result: Any) -> bool:
    """Whether a little noise in its arguments could make its result jump."""
    name = name_of(func)
    is_quantised = name == "_to_copy" and result.is_floating_point() and result.itemsize == 1
    if name in _STEPS or kwargs.get("rounding_mode") or is_quantised:
        return True
    is_of_infinity = any(isinstance(each, float) and math.isinf(each) for each in args)
    if (
        is_of_infinity
        or name in ("isnan", "isinf", "isposinf", "isneginf")
        or name.endswith("_like")
    ):
        return False
    return any(not tensor.is_floating_point() for tensor in tensors_in(result))


def is_exact(func: Any, args: Any, kwargs: Any) -> bool:
    name = name_of(func)
    if name in ("index_put", "_index_put_impl"):
        return not any(args[3:4])  # unless it accumulates
    is_view = func.is_view or torch.Tag.inplace_view in func.tags
    return (is_view or name in _EXACT) and func is not aten.view.dtype and "reduce" not in kwargs


@cache
def rounds_once(func: Any) -> bool:
    is_pointwise = torch.Tag.pointwise in func.tags
    return name_of(func) in _ARITHMETIC | _FUNCTIONS or (is_pointwise and not parts_of(func))


def is_arithmetic(func: Any) -> bool:
    return name_of(func) in _ARITHMETIC


def spread_of(func: Any) -> Spread | None:
    name = name_of(func)
    return _of_sum if name in _SUMS or name in _PRODUCTS else _OPAQUE.get(name)


def parts_of(func: Any) -> Callable[..., Any] | None:
    """A function that computes the op from simpler ones."""
    if func.namespace == "prims":
        return func.impl_aten
    return PARTS.get(name_of(func)) or decomposition_table.get(func)


def _of_sum(func: Any, args: Any, kwargs: Any, result: Any) -> Any:
    """Σ|terms| + √n·|result|. It is called before the op has changed its arguments."""
    floats = [t for t in tensors_in(args) if t.is_floating_point()]
    if not floats:
        return result.abs()
    sizes = mapped(lambda t: t.abs() if t.is_floating_point() else t, args)
    factors = {k: abs(v) if k in ("alpha", "beta") else v for k, v in kwargs.items()}
    terms = list(tensors_in(func(*sizes, **factors)))

    def spread(total: Any) -> Any:
        count = max(1, total.numel())
        if is_product(func):  # (n·k)·(k·m)/(n·m) is k², and a batch only adds to that
            count = math.sqrt(math.prod(t.numel() for t in floats[-2:]) / count)
        elif name_of(func) == "cumsum":
            count = total.shape[args[1]] if total.dim() else 1
        else:
            count = max(t.numel() for t in floats) / count
        return terms.pop(0).add_(total.abs(), alpha=math.sqrt(count))

    return mapped(spread, result)


def _of_rows(func: Any, args: Any, kwargs: Any, result: Any) -> Any:
    """For a sum whose terms are elements of the result's own row."""
    length = result.shape[-1] if result.dim() else 1
    return result.abs() * (1 + math.sqrt(length))


def _of_chain(func: Any, args: Any, kwargs: Any, result: Any) -> Any:
    """For a recurrence in log space, which rounds numbers of the result's size at each step."""
    steps = args[0].shape[args[1] if name_of(func) == "logcumsumexp" else 0]
    return mapped(lambda tensor: (1 + tensor.abs()) * math.sqrt(steps), result)


def _of_ctc_gradient(func: Any, args: Any, kwargs: Any, result: Any) -> Any:
    """It is upstream·(p - posterior), and the posterior is the exp of three such recurrences."""
    upstream, log_p, losses = args[0].abs()[:, None], args[1], args[5].abs()[:, None]
    return (2 * upstream * log_p.exp() + result.abs()) * (1 + losses) * math.sqrt(3 * len(log_p))


_OPAQUE: dict[str, Spread] = {
    "_ctc_loss": _of_chain,
    "_ctc_loss_backward": _of_ctc_gradient,
    "logcumsumexp": _of_chain,
    "prod": lambda func, args, kwargs, result: (
        result.abs() * math.sqrt(args[0].numel() / max(1, result.numel()))
    ),
    "cumprod": _of_rows,
}
"""The ops that hide sums, and for which torch has no decomposition."""


FOLDED: dict[Any, Callable[..., Any]] = {
    aten.sqrt.default: lambda x: x.abs().sqrt_(),
    aten.rsqrt.default: lambda x: x.abs().rsqrt_(),
    aten.log.default: lambda x: x.abs().log_(),
    aten.log2.default: lambda x: x.abs().log2_(),
    aten.log1p.default: lambda x: torch.where(x < -1, -2 - x, x).log1p_(),
    aten.pow.Tensor_Scalar: lambda x, power: (x.abs() if power % 1 else x).pow(power),
    aten.xlogy.Tensor: lambda x, y: x.xlogy(y.abs()),
    aten.acos.default: lambda x: x.clamp(-1, 1).acos_(),
}
"""Noise may carry an argument over the edge of an op's domain. These reflect it back."""


def with_defaults_of_dtype(func: Any, args: Any) -> Any:
    """On a GPU this op chooses its own epsilon, by the dtype that it computes in."""
    if name_of(func) == "_fused_rms_norm" and args[3] is None:
        return (*args[:3], torch.finfo(torch.promote_types(args[0].dtype, torch.float32)).eps)
    return args


def with_masks_frozen(func: Any, args: Any) -> Any:
    """A mask that selects elements must not flip under noise, or the shapes would change."""
    if name_of(func) not in _TAKE_MASKS:
        return args
    first = 0 if name_of(func) == "nonzero" else 1
    frozen = mapped(lambda t: t.clone() if t.dtype == torch.bool else t, args[first : first + 1])
    return (*args[:first], *frozen, *args[first + 1 :])


def most_elements(func: Any, args: Any, kwargs: Any) -> int:
    """Of an op's result, before it is made. Few kinds of op outgrow their arguments."""
    name, tensors = name_of(func), list(tensors_in(args))
    if torch.Tag.pointwise in func.tags and len({t.shape for t in tensors}) > 1:
        return torch.broadcast_tensors(*tensors)[0].numel()
    if name in ("mm", "bmm", "addmm", "baddbmm"):
        return math.prod(tensors[-2].shape[:-1]) * tensors[-1].shape[-1]
    if name == "eye":
        return args[0] * args[-1]
    if name in _FACTORIES and isinstance(args[0], list | tuple):
        return math.prod(args[0])
    if name.startswith("new_") or name == "repeat":
        return math.prod(args[1]) * (args[0].numel() if name == "repeat" else 1)
    return max((t.numel() for t in tensors), default=0)
