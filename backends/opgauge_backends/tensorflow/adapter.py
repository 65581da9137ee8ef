import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from opgauge import Adapter, Unavailable, Unsupported
from opgauge.adapter import Dialect, Function, with_upstreams
from opgauge.core.arrays import Array
from opgauge.core.faults import Fault, Kind
from opgauge.worker.call import Call, Outcome
from opgauge_backends.tensorflow import ops as calls
from opgauge_backends.tensorflow.usual import USUAL

_NO_KERNEL = "TensorFlow has no kernel for this on a GPU"
_MISPLACED = "Could not satisfy (explicit )?device specification|Could not find device for node"


def _record(function: Function, positions: tuple[int, ...], retain: bool, *tensors: Any) -> Any:
    chosen = [tensors[position] for position in positions]
    with tf.GradientTape(persistent=retain) as tape:
        tape.watch(chosen)
        value = function(*tensors)

    def pullback(upstream: Any) -> Any:
        outputs, upstreams = with_upstreams(value, upstream)
        upstreams = [tf.cast(u, y.dtype) for y, u in zip(outputs, upstreams, strict=True)]
        return tape.gradient(outputs, chosen, upstreams, unconnected_gradients="zero")

    return value, pullback


class TensorFlow(Adapter):
    ops = vars(calls)  # each op is the function of its name
    composed = calls.COMPOSED
    usual = USUAL
    differentiates = True

    def __init__(self, device: str = "cpu", mode: str = "") -> None:
        super().__init__(device, mode)
        self.compiles = mode == "xla"
        self._index = int(device.partition(":")[2] or 0)
        self._device = "CPU:0" if device == "cpu" else f"GPU:{self._index}"
        if device != "cpu" and len(tf.config.get_visible_devices("GPU")) <= self._index:
            remedy = "uninstall tensorflow-cpu, if it is there, and install 'tensorflow[and-cuda]'"
            raise Unavailable(f"TensorFlow sees no {self._device}; {remedy}")

    def versions(self) -> dict[str, str]:
        return {"tensorflow": tf.__version__}

    def device_name(self) -> str:
        if self.device == "cpu":
            return self.device
        gpu = tf.config.get_visible_devices("GPU")[self._index]
        return tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name)

    @contextmanager
    def scope(self, dtype: str) -> Iterator[None]:
        with ExitStack() as stack:
            if self.device != "cpu":  # or an op with no kernel there would run on the CPU, unseen
                was_soft = tf.config.get_soft_device_placement()
                stack.callback(tf.config.set_soft_device_placement, was_soft)
                tf.config.set_soft_device_placement(False)
            stack.enter_context(tf.device(self._device))
            try:
                yield
            except tf.errors.OpError as error:
                if self._lacks_kernel(str(error)):
                    raise Unsupported(_NO_KERNEL) from None
                raise

    def observed(self, call: Call, observe: Callable[[], Outcome]) -> Outcome:
        return observe().with_failures(self._plain)

    def _plain(self, failure: Fault) -> Fault:
        if failure.kind == Kind.UNSUPPORTED:  # AutoGraph puts its traceback before the reason
            return Fault(failure.kind, failure.detail.rpartition("Unsupported: ")[2].strip())
        return (
            Fault(Kind.UNSUPPORTED, _NO_KERNEL) if self._lacks_kernel(failure.detail) else failure
        )

    def _lacks_kernel(self, message: str) -> bool:
        return self.device != "cpu" and bool(re.search(_MISPLACED, message))

    @contextmanager
    def without_callers_settings(self) -> Iterator[None]:
        with ExitStack() as stack:
            if tf.config.functions_run_eagerly():
                tf.config.run_functions_eagerly(False)
                stack.callback(tf.config.run_functions_eagerly, True)
            yield

    def place(self, array: Array) -> Any:
        return tf.identity(tf.constant(array, tf.as_dtype(array.dtype)))

    def fetch(self, tensor: Any) -> Array:
        tensor = tf.convert_to_tensor(tensor)  # the gradient of a gather is sparse
        if tensor.dtype.is_floating and not tensor.device.endswith(self._device):
            raise TypeError(f"the result is on {tensor.device}, not on {self._device}")
        return np.asarray(tensor.numpy())

    def copy(self, tensor: Any) -> Any:
        return tf.raw_ops.DeepCopy(x=tensor)

    def float32_range(self, first_bits: int, count: int) -> Any:
        if self.device == "cpu":
            return super().float32_range(first_bits, count)
        signed = first_bits - 2**32 * (first_bits >= 2**31)
        # In int64, as TensorFlow keeps int32 arithmetic on the host.
        return tf.bitcast(tf.cast(tf.range(count, dtype=tf.int64) + signed, tf.int32), tf.float32)

    def forward(self, function: Function) -> Function:
        if self.compiles:
            return tf.function(function, jit_compile=True)
        return function

    def backward(self, function: Function, positions: tuple[int, ...]) -> Function:
        def with_gradients(upstream: Any, *tensors: Any) -> Any:
            value, pullback = _record(function, positions, False, *tensors)
            return value, pullback(upstream)

        return self.forward(with_gradients)

    def recorder(
        self, function: Function, positions: tuple[int, ...], retain: bool = False
    ) -> Function | None:
        return None if self.compiles else partial(_record, function, positions, retain)

    def synchronize(self, outputs: Any = None) -> None:
        if self.device != "cpu":
            tf.test.experimental.sync_devices()

    def peak_bytes(self, program: Function, *tensors: Any) -> float:
        if self.device == "cpu":
            return super().peak_bytes(program, *tensors)
        tf.config.experimental.reset_memory_stats(self._device)
        before = tf.config.experimental.get_memory_info(self._device)["current"]
        self.synchronize(program(*tensors))
        return tf.config.experimental.get_memory_info(self._device)["peak"] - before

    def dialect(self, dtype: str) -> Dialect:
        seen = (
            "[]"
            if self.device == "cpu"
            else f"tf.config.list_physical_devices('GPU')[{self._index}]"
        )
        hide_gpus = f"\ntf.config.set_visible_devices({seen}, 'GPU')"
        xla = "tf.function({}, jit_compile=True)" if self.compiles else "{}"
        return Dialect(
            imports="import numpy as np\nimport tensorflow as tf" + hide_gpus,
            tensor="tf.constant(np.array({values}, '{dtype}').reshape({shape}))",
            strided="",
            forward=f"result = {xla.format('call')}({{tensors}})",
            backward="def gradient(upstream, {tensors}):\n"
            "    with tf.GradientTape() as tape:\n"
            "        tape.watch({wrt})\n"
            "        value = call({tensors})\n"
            "    return tape.gradient(value, {wrt}, tf.cast(upstream, value.dtype), 'zero')\n"
            f"result = {xla.format('gradient')}(upstream, {{tensors}})",
            second="with tf.GradientTape() as outer:\n"
            "    outer.watch({wrt})\n"
            "    with tf.GradientTape() as tape:\n"
            "        tape.watch([{leaves}])\n"
            "        value = call({tensors})\n"
            "    gradients = tape.gradient(value, [{leaves}], tf.cast(upstream, value.dtype))\n"
            "result = outer.gradient(gradients, {wrt}, [{directions}], 'zero')",
            record="def record({tensors}):\n"
            "    with tf.GradientTape(persistent=True) as tape:\n"
            "        tape.watch({wrt})\n"
            "        value = call({tensors})\n"
            "    return value, lambda up: tape.gradient(value, {wrt}, tf.cast(up, value.dtype))",
            numbers="np.ravel(tf.convert_to_tensor({tensor}).numpy()).astype(float).tolist()",
        )
