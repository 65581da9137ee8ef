"""The CUDA paths. They need a GPU, and a build of each framework that can use it."""

import pytest

import opgauge
from opgauge.core import plugins
from opgauge.core.errors import Unavailable
from opgauge.engine.candidate import Candidate
from opgauge.engine.subjects import started


@pytest.fixture(params=[name for name, b in plugins.backends().items() if b.device == "cuda"])
def backend(request):
    try:
        with started([Candidate(plugins.find_backend(request.param))]) as (subject,):
            assert subject.worker.profile.device != "cpu"
    except Unavailable as reason:
        pytest.skip(f"needs a GPU: {reason}")
    return request.param


def test_judging_goes_on_after_a_device_side_assertion(backend):
    cases = ["tutorial-negative-probability", "values/uniform", "layouts"]
    results = opgauge.run(
        ops="binary_cross_entropy", backends=backend, dtypes="float32", cases=cases
    )
    assert results.frame["verdict"].iloc[0] == "undefined"
    assert results.frame["verdict"].iloc[1:].isin(["accurate", "loose"]).all()


def test_timing_waits_for_the_device(backend):
    results = opgauge.bench(
        ops="sigmoid", backends=backend, dtypes="float32", cases="device", profile="full"
    )
    # Nothing can move its bytes much faster than a copy, unless the clock stopped early.
    assert (results.timings["of_copy"] < 1.5).all()


def test_a_sweep_covers_every_input(backend):
    (row,) = opgauge.sweep(ops="tanh", backends=backend, dtypes="float32").sweeps.to_dict("records")
    assert row["inputs"] == 2**32
    assert 0.49 < row["max_ulps_normal"] < 16


def test_a_reference_runs_on_the_kernels_gpu():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    device, seen = f"cuda:{torch.cuda.device_count() - 1}", set()

    def reference(x, weight):
        seen.add(x.device)
        # On a GPU each of these two is an op of its own.
        normed = torch.nn.functional.rms_norm(x, weight.shape, weight)
        return normed.softmax(-1, dtype=torch.float32)

    inputs = {"x": "values[n, h]", "weight": "weights[h]"}
    opgauge.check(reference, reference, inputs=inputs, device=device, cases="inputs").assert_ok()
    assert seen == {torch.device(device)}
