"""What opgauge replaces: a pytest loop over the same cases and frameworks, in one process.

Each framework's value and gradient are compared, by `allclose`, with torch's in float64.
It has fewer duties than opgauge (one upstream, no report), and many of its tests fail.
"""

import gc
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
import pytest

from opgauge.cases.loader import shipped_cases
from opgauge.cases.selection import Selection
from opgauge.core import plugins
from opgauge.core.arrays import is_discrete
from opgauge.core.formats import FORMATS
from opgauge.worker.call import Call, Step
from opgauge.worker.host import Host

JOBS = [job for job in Selection().jobs(shipped_cases()) if not job[0].spec.via]
BACKENDS = [backend.name for backend in Selection().find_backends()[0]]
TOLERANCES = {"float16": 1e-3, "bfloat16": 1.6e-2, "float32": 1e-5, "float64": 1e-7}


@cache
def host(name):
    return Host(plugins.find_backend(name))


def outputs(name, call):
    on = host(name)
    with on.scope(call.dtype):
        tensors = on.place(call)
        if not (call.upstreams and on.adapter.differentiates):
            return [on.adapter.fetch(on.program(call, backward=False)(*tensors))]
        upstream = on.place_upstream(call, call.upstreams[0])
        value, gradients = on.program(call, backward=True)(upstream, *tensors)
        return [on.adapter.fetch(each) for each in (value, *gradients)]


@lru_cache(maxsize=1)
def call_and_reference(position):
    case, dtype = JOBS[position]
    op, format = case.op, FORMATS[dtype]
    tensors = case.tensors(0, format)
    params = {k: v for k, v in op.defaults.items() if k != "ignore_index"} | dict(case.params)
    step = Step(op.name, op.required[1:], tuple(tensors)[len(op.required) :], tuple(params.items()))
    wide = {name: a if is_discrete(a) else a.astype(float) for name, a in tensors.items()}
    wrt = tuple(q.name for q in op.quantities if q.is_gradient)
    reference = Call((step,), "float64", wide, differentiate=wrt)
    upstream = format.round(
        np.random.default_rng(0).normal(size=outputs("torch", reference)[0].shape)
    )
    call = Call(
        (step,), dtype, tensors, ("value",), wrt, ({"value": upstream},), {op.lead: case.layout}
    )
    return call, outputs(
        "torch", replace(reference, upstreams=({"value": upstream.astype(float)},))
    )


PAIRS = [
    (position, backend)
    for position, (case, _) in enumerate(JOBS)
    for backend in BACKENDS
    if case.op.name in host(backend).adapter.ops
]
gc.freeze()  # or every collection would walk the frameworks


@pytest.mark.parametrize(("position", "backend"), PAIRS)
def test_case(position, backend):
    call, reference = call_and_reference(position)
    pairs = zip(outputs(backend, call), reference, strict=False)
    rtol = TOLERANCES[call.dtype]
    if not all(np.allclose(a.astype(float), b, rtol, 1e-5, equal_nan=True) for a, b in pairs):
        pytest.fail("not close", pytrace=False)  # a traceback would be most of the loop's time
