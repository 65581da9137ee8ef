"""Under torch:compile, the code that is judged is the code as it is now, on this CPU."""

import pytest

import opgauge

# Only opaque ops, so that there is no C++ to compile.
KERNELS = """
import torch

@torch.library.custom_op("{space}::relu", mutates_args=())
def opaque_relu(x: torch.Tensor) -> torch.Tensor:
    return x.relu()

@torch.library.custom_op("{space}::gated", mutates_args=())
def gated(upstream: torch.Tensor, x: torch.Tensor, factor: float) -> torch.Tensor:
    return upstream * (x > 0) * factor

opaque_relu.register_fake(lambda x: torch.empty_like(x))
gated.register_fake(lambda upstream, x, factor: torch.empty_like(x))

def register_backward(factor):
    opaque_relu.register_autograd(
        lambda ctx, upstream: gated(upstream, *ctx.saved_tensors, factor),
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    )

register_backward({factor})

def relu(x):
    return opaque_relu(x)

def relu_in_training(x):
    return opaque_relu(x) if x.requires_grad else gated(x, x, 2.0)
"""
OPTIONS = {"framework": "torch:compile", "dtypes": "float32", "cases": "dying"}
FLAGS = ("--op", "relu", "--framework", "torch:compile", "--dtype", "float32", "--case", "dying")


@pytest.fixture
def own_cache(monkeypatch, tmp_path):
    """torch exports its cache's folder once it has compiled, and a worker would inherit that."""
    monkeypatch.delenv("TORCHINDUCTOR_CACHE_DIR", raising=False)
    monkeypatch.setenv("OPGAUGE_CACHE", str(tmp_path / "cache"))


def defined(space):
    names = {}
    exec(KERNELS.format(space=space, factor=1.0), names)
    return names


def verdicts(results):
    return list(results.frame["verdict"])


def test_the_path_without_gradients_is_judged():
    results = opgauge.check(defined("no_grad")["relu_in_training"], "relu", **OPTIONS)
    assert verdicts(results) == ["wrong", "accurate"]


def test_an_edited_backward_is_judged_afresh_in_process():
    kernels = defined("edited")
    opgauge.check(kernels["relu"], "relu", **OPTIONS).assert_ok()
    kernels["register_backward"](3.0)
    assert verdicts(opgauge.check(kernels["relu"], "relu", **OPTIONS)) == ["accurate", "wrong"]


@pytest.mark.usefixtures("own_cache")
def test_an_edited_backward_is_judged_afresh_by_the_command(cli, write, stored):
    write("kernels.py", KERNELS.format(space="mine", factor=1.0))
    cli("check", "kernels:relu", *FLAGS)
    write("kernels.py", KERNELS.format(space="mine", factor=3.25))
    cli("check", "kernels:relu", *FLAGS, status=1)
    assert verdicts(stored()) == ["accurate", "wrong"]


@pytest.mark.usefixtures("own_cache")
def test_no_compiled_program_crosses_instruction_sets(cli, write):
    import torch

    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        pytest.skip("needs a CPU with both AVX-512 and AVX2")
    write(
        "spec.yaml",
        "op: tanh\ncases: [{name: a, family: normal, shape: [64], quantities: [value]}]",
    )
    arguments = ("run", "spec.yaml", "--backend", "torch:compile", "--dtype", "float32")
    cli(*arguments)
    cli(*arguments, env={"ATEN_CPU_CAPABILITY": "avx2"})


def test_a_refusal_under_xla_is_one_line():
    chosen = {"ops": "poisson_nll_loss", "cases": "rates/normal", "dtypes": "float32"}
    causes = set(opgauge.run(backends="tensorflow:xla", **chosen).frame["cause"])
    assert causes == {"TensorFlow's Poisson loss takes only the logarithm of the rate"}
