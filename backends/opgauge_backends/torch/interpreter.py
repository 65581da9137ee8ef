"""Triton's interpreter has faults of its own, for which a kernel must not be blamed."""

import os
import re
import sys
from collections.abc import Callable
from typing import Any

from opgauge.core.faults import Fault, Kind
from opgauge.worker.call import Call, Outcome

_BFLOAT16 = "computes bfloat16 on its raw bits, and truncates to it; leave that dtype to a GPU"
_LACKS = {
    "InterpreterError.*'float.?' object has no attribute": "passes a float argument unwrapped",
    "InterpreterError.*NoneType": "lacks libdevice, whose functions return None there",
    "InterpreterError.*(not supported in interpreter|NotImplementedError)": "lacks an instruction",
    "0 active drivers": "has no device for the kernel's launcher to ask about, or to tune on",
}


def observed(call: Call, observe: Callable[[], Outcome]) -> Outcome:
    if not os.environ.get("TRITON_INTERPRET"):
        return observe()
    if builder := _builder():
        builder.grid_dim = None  # each launch sets it
    outcome = observe()
    has_bfloat16 = any(array.dtype.name == "bfloat16" for array in call.tensors.values())
    if has_bfloat16 and getattr(_builder(), "grid_dim", None):
        lack = _unsupported(_BFLOAT16)
        return Outcome(value_failure=lack, gradient_failure=lack)
    return outcome.with_failures(_unless_lacking)


def _unless_lacking(failure: Fault) -> Fault:
    lacks = (what for pattern, what in _LACKS.items() if re.search(pattern, failure.detail))
    return next(map(_unsupported, lacks), failure)


def _builder() -> Any:
    return getattr(sys.modules.get("triton.runtime.interpreter"), "interpreter_builder", None)


def _unsupported(what: str) -> Fault:
    return Fault(Kind.UNSUPPORTED, f"Triton's interpreter {what}")
