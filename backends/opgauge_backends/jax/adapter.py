import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from importlib.util import find_spec
from typing import Any

import jax
import jax.numpy as jnp
import jaxlib
import numpy as np

from opgauge import Adapter, Unavailable, Unsupported
from opgauge.adapter import Dialect, Function
from opgauge.core.arrays import Array
from opgauge_backends.jax import ops as calls
from opgauge_backends.jax.usual import USUAL

_NEEDS_VALUES = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)

# It left `jax.experimental` in JAX 0.8, and upgrades are compared with older releases.
_enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64


def _is_x64_everywhere() -> bool:
    """A function may rely on x64 if its module turned that on, but not on the caller's `with`."""
    if not jax.config.jax_enable_x64:
        return False
    with ThreadPoolExecutor(1) as elsewhere:  # `with` holds for one thread
        return elsewhere.submit(lambda: jax.config.jax_enable_x64).result()


@partial(jax.jit, static_argnums=1)
def _float32_range(first_bits: Any, count: int) -> Any:
    return jax.lax.bitcast_convert_type(
        first_bits + jnp.arange(count, dtype=jnp.uint32), jnp.float32
    )


def _record(function: Function, positions: tuple[int, ...], *tensors: Any) -> Any:
    def of_chosen(*chosen: Any) -> Any:
        replaced = dict(zip(positions, chosen, strict=True))
        return function(*(replaced.get(i, tensor) for i, tensor in enumerate(tensors)))

    value, pullback = jax.vjp(of_chosen, *(tensors[i] for i in positions))

    def cotangent(output: Any, upstream: Any) -> Any:
        if not jnp.issubdtype(output.dtype, jnp.floating):
            return np.zeros(output.shape, jax.dtypes.float0)
        return jnp.zeros_like(output) if upstream is None else upstream.astype(output.dtype)

    def pull(upstream: Any) -> Any:
        if isinstance(upstream, tuple):
            return pullback(type(value)(map(cotangent, value, upstream)))
        return pullback(upstream.astype(value.dtype))

    return value, pull


class Jax(Adapter):
    ops = vars(calls)  # each op is the function of its name
    composed = calls.COMPOSED
    usual = USUAL
    differentiates = True
    fuses_passes = True

    def __init__(self, device: str = "cpu", mode: str = "") -> None:
        super().__init__(device, mode)
        self.compiles = mode != "eager"
        kind, _, index = device.partition(":")
        try:
            self._device = jax.devices(kind)[int(index or 0)]
        except (RuntimeError, IndexError):
            lack = f"JAX sees no device {device!r}"
            if chosen := jax.config.jax_platforms:
                raise Unavailable(f"{lack}, and JAX_PLATFORMS is {chosen}") from None
            raise Unavailable(f"{lack}; for a GPU, run: pip install 'jax[cuda13]'") from None

    def versions(self) -> dict[str, str]:
        versions = {"jax": jax.__version__, "jaxlib": jaxlib.__version__}
        return versions | ({"optax": metadata.version("optax")} if find_spec("optax") else {})

    def device_name(self) -> str:
        return self._device.device_kind

    @contextmanager
    def scope(self, dtype: str) -> Iterator[None]:
        # Without x64, JAX narrows float64 in silence. With it, other dtypes promote unusually.
        x64 = dtype == "float64" or jax.config.jax_enable_x64
        with _enable_x64(x64), jax.default_device(self._device):
            yield

    @contextmanager
    def without_callers_settings(self) -> Iterator[None]:
        with (
            _enable_x64(_is_x64_everywhere()),
            jax.debug_nans(False),
            jax.debug_infs(False),
            jax.disable_jit(False),
            jax.default_matmul_precision(None),
            jax.numpy_dtype_promotion("standard"),
            jax.numpy_rank_promotion("allow"),
            jax.transfer_guard("allow"),
        ):
            yield

    def place(self, array: Array) -> Any:
        return jax.device_put(array, self._device)

    def copy(self, tensor: Any) -> Any:
        return jnp.copy(tensor)

    def float32_range(self, first_bits: int, count: int) -> Any:
        return _float32_range(np.uint32(first_bits), count)

    def forward(self, function: Function) -> Function:
        staged = function if self.mode == "eager" else jax.jit(function)

        def run(*tensors: Any) -> Any:
            try:
                return staged(*tensors)
            except _NEEDS_VALUES:  # a user's function may branch on values, which is no fault
                return function(*tensors)
            except ModuleNotFoundError as error:
                if error.name != "optax":
                    raise
                raise Unsupported("optax is not installed; run: pip install optax") from None

        return run

    def backward(self, function: Function, positions: tuple[int, ...]) -> Function:
        def with_gradients(upstream: Any, *tensors: Any) -> Any:
            value, pullback = _record(function, positions, *tensors)
            return value, pullback(upstream)

        return self.forward(with_gradients)

    def recorder(
        self, function: Function, positions: tuple[int, ...], retain: bool = False
    ) -> Function:
        return partial(_record, self.forward(function), positions)

    def trace(self, function: Function, *tensors: Any) -> object:
        return jax.eval_shape(function, *tensors)

    def synchronize(self, outputs: Any = None) -> None:
        jax.block_until_ready(self.place(np.zeros(1)) if outputs is None else outputs)

    def peak_bytes(self, program: Function, *tensors: Any) -> float:
        if self.device == "cpu":
            return super().peak_bytes(program, *tensors)
        if self.mode == "eager":  # the allocator's peak cannot be reset
            return math.nan
        needs = jax.jit(program).lower(*tensors).compile().memory_analysis()
        return needs.temp_size_in_bytes + needs.output_size_in_bytes

    def forget(self) -> None:
        jax.clear_caches()

    def dialect(self, dtype: str) -> Dialect:
        imports = "import jax\nimport jax.numpy as jnp\n"
        kind, _, index = self.device.partition(":")
        imports += f"jax.config.update('jax_default_device', jax.devices({kind!r})[{index or 0}])"
        imports += "\njax.config.update('jax_enable_x64', True)" if dtype == "float64" else ""
        jit = "{}" if self.mode == "eager" else "jax.jit({})"
        return Dialect(
            imports=imports,
            tensor="jnp.array({values}, '{dtype}').reshape({shape})",
            strided="",
            forward=f"result = {jit.format('call')}({{tensors}})",
            backward="def gradient(upstream, {tensors}):\n"
            "    value, pullback = jax.vjp(lambda {wrt}: call({tensors}), {wrt})\n"
            "    return pullback(upstream.astype(value.dtype))[0]\n"
            f"result = {jit.format('gradient')}(upstream, {{tensors}})",
            second="def gradients(upstream, {tensors}):\n"
            "    value, pullback = jax.vjp(lambda {leaves}: call({tensors}), {leaves})\n"
            "    return list(pullback(upstream.astype(value.dtype)))\n"
            "_, pullback = jax.vjp(lambda {wrt}: gradients(upstream, {tensors}), {wrt})\n"
            "(result,) = pullback([{directions}])",
            record="def record({tensors}):\n"
            f"    function = {jit.format('call')}\n"
            "    value, pullback = jax.vjp(lambda {wrt}: function({tensors}), {wrt})\n"
            "    return value, lambda upstream: pullback(upstream.astype(value.dtype))[0]",
            numbers="jnp.ravel({tensor}).tolist()",
        )
