"""What a backend implements. Judging, timing, sweeping and `check` all go through this."""

import math
import re
from collections.abc import Callable, Collection, Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, ClassVar, Protocol

import numpy as np

from opgauge.core.arrays import Array, Shape
from opgauge.core.errors import Unsupported
from opgauge.core.phrasebook import Phrasebook
from opgauge.worker.call import Call, Outcome
from opgauge.worker.layouts import in_memory
from opgauge.worker.simulation import Simulation, Survey

Function = Callable[..., Any]


@dataclass(frozen=True)
class Dialect:
    """A framework's way to write a stand-alone script, as `str.format` templates."""

    imports: str = "import ml_dtypes\nimport numpy as np"
    tensor: str = "np.array({values}, '{dtype}').reshape({shape})"
    strided: str = (
        "np.lib.stride_tricks.as_strided("
        "np.array({values}, '{dtype}')[{offset}:], {shape}, {bytes})"
    )
    """Empty for a framework that has no strides."""
    forward: str = "result = call({tensors})"
    backward: str = ""
    """Sets `result` to the gradient of `call` for the tensor `{wrt}`, given `upstream`."""
    second: str = ""
    """As `backward`, but of the gradients for `{leaves}`, whose upstreams are `{directions}`."""
    with_parameters: str = ""
    """Calls a `{module}` on `{tensors}`, with the dict `{parameters}` in place of its own."""
    record: str = ""
    """Defines `record(*tensors)`, which returns the value and a pullback to `{wrt}`."""
    inference: str = ""
    """As `forward` with gradients turned off, and then a call on the tensors `{others}`."""
    refill: str = "{tensor}[...] = {values}"
    scattered: str = (
        "np.lib.stride_tricks.as_strided("
        "np.zeros({size}, '{dtype}')[{offset}:], {shape}, {bytes})\n{name}[...] = {tensor}"
    )
    """As `strided`, in a buffer that is too large to write out."""
    memory: str = (
        "np.lib.stride_tricks.as_strided({tensor}, [{size}], [{tensor}.itemsize]).tolist()"
    )
    """The numbers in the buffer of a tensor that starts at its beginning."""
    numbers: str = "np.ravel({tensor}).astype(float).tolist()"
    """A flat list. It is how a script makes a lazy framework compute its result."""


Window = Mapping[str, tuple[slice, ...]]
"""A part of each tensor of a call."""


class LiveTensors(Protocol):
    """The tensors of a model's call, where they lie. They may be too large to copy."""

    shapes: Mapping[str, Shape]
    strides: Mapping[str, Shape]
    trained: Collection[str]
    """Those that ask for a gradient."""

    def extremes(self, name: str) -> list[tuple[float, Shape]]:
        """The greatest element and the least, each with its position."""

    def read(self, window: Window) -> dict[str, Array]:
        """Copies, in a dtype of NumPy's own that holds them."""

    def dtypes(self, window: Window) -> dict[str, str]:
        """Of the floating-point tensors as the op computes with them, and of its `value`."""


@dataclass(frozen=True)
class ModelCall:
    """A call that a model is about to make. It holds only what is cheap to learn."""

    op: str
    params: Mapping[str, Any]
    precision: Hashable
    """All that decides the dtypes of the computation."""
    shapes: tuple[Shape, ...]
    strides: Shape
    """Of the first tensor."""
    module: str
    """Empty outside any module."""
    line: str
    """The nearest one outside the framework, as FILE:LINE."""
    open: Callable[[], AbstractContextManager[LiveTensors]]
    """Raises `Unsupported` if the tensors cannot be read."""


class Listener(Protocol):
    """What `Adapter.watch` reports to."""

    remarks: list[str]

    def called(self, call: ModelCall) -> None: ...

    def missed(self, name: str, reason: str) -> None:
        """Counts a call that gets no case."""


class Adapter:
    """A table of op functions, and a framework's way to run them. The defaults suit NumPy arrays.

    An adapter never repairs its framework: it makes the call that the framework's users make.
    `worker/selftest.py` tests `place`, `fetch`, `copy` and `backward` before they are relied on.
    """

    ops: ClassVar[Mapping[str, Function]] = {}
    """Each takes the op's tensors by position and its parameters by keyword, named as in torch."""
    composed: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """By op, the arguments that the framework's own call lacks; the first, if it has no call."""
    usual: ClassVar[Phrasebook] = Phrasebook()
    """For porting."""
    differentiates = False
    compiles = False
    """Whether each new shape costs a compilation."""
    fuses_passes = False
    """Whether `backward` is what users run, although there is a `recorder`."""

    def __init__(self, device: str = "cpu", mode: str = "") -> None:
        """Raises `Unavailable` if the device is not there."""
        self.device, self.mode = device, mode

    def versions(self) -> dict[str, str]:
        """The version of each library on trial."""
        return {"numpy": np.__version__}

    def device_name(self) -> str:
        return self.device

    def scope(self, dtype: str) -> AbstractContextManager[Any]:
        """Surrounds all work in a dtype, and leaves the framework's settings as it found them."""
        return nullcontext()

    def without_caches(self) -> AbstractContextManager[Any]:
        """Surrounds a user's function, and turns off any cache that could outlive an edit of it."""
        return nullcontext()

    def without_callers_settings(self) -> AbstractContextManager[Any]:
        """Surrounds work in the caller's process, and suspends settings such as autocast."""
        return nullcontext()

    def observed(self, call: Call, observe: Callable[[], Outcome]) -> Outcome:
        """Makes a call. What a known fault of an emulator has spoilt becomes `unsupported` here."""
        return observe()

    def place(self, array: Array) -> Any:
        """A tensor on the device, with the array's strides if the framework has strides."""
        return array

    def fetch(self, tensor: Any) -> Array:
        """The tensor's numbers in its own dtype. A lazy framework computes them here."""
        return np.asarray(tensor)

    def copy(self, tensor: Any) -> Any:
        """A copy on the same device, which an in-place function may overwrite."""
        return np.copy(tensor)

    def memory(self, tensor: Any) -> Array | None:
        """The whole buffer behind a placed tensor; None where kernels cannot see memory."""
        return in_memory(tensor)[0] if isinstance(tensor, np.ndarray) else None

    def share_memory(self, result: Any, tensor: Any) -> bool:
        """Whether a write to one could change the other."""
        arrays = isinstance(result, np.ndarray) and isinstance(tensor, np.ndarray)
        return arrays and np.may_share_memory(result, tensor)

    def refill(self, tensor: Any, values: Any) -> None:
        """Overwrites a tensor that has `memory`."""
        tensor[...] = values

    def float32_range(self, first_bits: int, count: int) -> Any:
        """Consecutive float32 bit patterns of one sign, on the device."""
        bits = np.arange(first_bits, first_bits + count, dtype=np.uint32)
        return self.place(bits.view(np.float32))

    def forward(self, function: Function) -> Function:
        """`function(*tensors)` as this mode runs it."""
        return function

    def backward(self, function: Function, positions: tuple[int, ...]) -> Function:
        """`(upstream, *tensors) -> (value, gradients)`, for the tensors at `positions`.

        With several outputs, `value` and `upstream` are tuples. An output's upstream may be None.
        """
        raise NotImplementedError

    def recorder(
        self, function: Function, positions: tuple[int, ...], retain: bool = False
    ) -> Function | None:
        """`(*tensors) -> (value, pullback)`, where this mode can run the two passes apart.

        `pullback(upstream)` returns the gradients. The value is then judged even if that fails.
        With `retain`, it may be called again.
        """
        return None

    def second_order(self, gradients: Function, positions: tuple[int, ...]) -> Function:
        """As `backward`, of a function that takes gradients itself."""
        return self.backward(gradients, positions)

    def parameters(self, function: Function) -> dict[str, tuple[Array, bool]] | None:
        """Of a module, each with whether it is trained. None for a plain function."""
        return None

    def with_parameters(self, function: Function, names: tuple[str, ...]) -> Function:
        """A module as a function of its inputs, and then of its parameters."""
        return function

    def survey(self, reference: Function, call: Call) -> Survey:
        """What a reference returns, in float64. Raises `TooLarge` past `MOST_ELEMENTS`."""
        raise Unsupported("this backend runs no references")

    def simulate(self, reference: Function, call: Call, runs: int, bold_runs: int) -> Simulation:
        """The reference in float64, and how far so many runs with simulated rounding move it."""
        raise Unsupported("this backend runs no references")

    def watch(self, ops: Collection[str], listener: Listener) -> AbstractContextManager[Any]:
        """Surrounds a user's model, and reports its calls of `ops` without changing any result."""
        raise Unsupported("this backend cannot watch a model")

    def inference(self, function: Function) -> list[Function]:
        """`function` in each of the framework's modes that turn gradients off."""
        return []

    def trace(self, function: Function, *tensors: Any) -> object:
        """Runs the Python of `function` once, as cheaply as can be."""
        return function(*tensors)

    def synchronize(self, outputs: Any = None) -> None:
        """Waits for `outputs`, and raises if the device has failed."""

    def time(self, run: Callable[[], Any], count: int, prepare: Function | None) -> list[float]:
        """The seconds of each of `count` calls. `prepare` goes before each, outside the time."""
        seconds = []
        for _ in range(count):
            if prepare:
                self.synchronize(prepare())
            start = perf_counter()
            self.synchronize(run())
            seconds.append(perf_counter() - start)
        return seconds

    def peak_bytes(self, program: Function, *tensors: Any) -> float:
        """The most memory that a call takes beyond its inputs; NaN where it cannot be told."""
        try:
            Path("/proc/self/clear_refs").write_text("5")  # resets the peak, on Linux
        except OSError:
            return math.nan
        before = _peak_resident_bytes()
        self.synchronize(program(*tensors))
        return _peak_resident_bytes() - before

    def forget(self) -> None:
        """Frees compiled programs."""

    def dialect(self, dtype: str) -> Dialect:
        return Dialect() if dtype == "bfloat16" else Dialect(imports="import numpy as np")


def with_upstreams(value: Any, upstream: Any) -> tuple[list[Any], list[Any]]:
    """The outputs that take part in a backward pass, and their upstreams."""
    if not isinstance(upstream, tuple):
        return [value], [upstream]
    pairs = [pair for pair in zip(value, upstream, strict=True) if pair[1] is not None]
    return [output for output, _ in pairs], [each for _, each in pairs]


def _peak_resident_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
