"""`opgauge port`: the difference has a name, and the printed code matches."""

import ast
import itertools
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

import jax
import numpy as np
import pytest
import tensorflow as tf
import torch
import torch.nn.functional as F

import opgauge
from opgauge.cli.porting import port_text
from opgauge.commands.port import api
from opgauge.commands.port.defaults import request_for
from opgauge.commands.port.probes import MODERATE, probes
from opgauge.core import plugins
from opgauge.core.errors import UsageError
from opgauge.core.phrasebook import Phrasebook, Usual
from opgauge.engine.process import InProcess
from opgauge.engine.subjects import Subject
from opgauge.ops import toolkit
from opgauge.ops.formulas import formula_for
from opgauge.ops.registry import all_ops, find_op
from opgauge.worker.writing import phrasing

needs_mlx = pytest.mark.skipif(not find_spec("mlx"), reason="MLX is not installed")

FRAMEWORKS = ("torch", "jax", "tensorflow", "keras", "mlx")
SETTINGS = {
    **{"weight": [1, 2, 5], "pos_weight": [3, 1, 2], "ignore_index": 0, "label_smoothing": 0.1},
    **{"beta": 0.25, "delta": 0.25, "log_target": True, "log_input": False, "full": True},
    **{"eps": 1, "margin": 0.25, "p": 1, "swap": True, "blank": 3, "zero_infinity": True},
    **{"negative_slope": 0.1, "alpha": 0.5, "approximate": "tanh", "dim": 0, "lambd": 0.25},
    **{"threshold": 0.25, "value": -2, "min_val": -0.25, "max_val": 2},
}


@pytest.fixture
def port(monkeypatch):
    """The real frameworks, but in this process, so that each is imported once."""

    @contextmanager
    def started(candidates):
        yield [subject_of(candidate.name) for candidate in candidates]

    monkeypatch.setattr(api, "started", started)
    return opgauge.port


@cache
def subject_of(name):
    return Subject(InProcess(plugins.find_backend(name), None))


def arguments_of(op):
    """None of its own, and then all of them at once."""
    own = {name: SETTINGS[name] for name in (*op.defaults, *op.optional) if name in SETTINGS}
    return [{}, own] if own else [{}]


def programs_of(op, params):
    """All that `port` may print, from any framework to any other. Nothing is run."""
    request = request_for(op, api._checked(op, params))
    workers = [subject_of(name).worker for name in FRAMEWORKS]
    phrases = [worker.ask(phrasing.obvious, request) for worker in workers]
    meanings = {(str(p.params), p.quirks): p for p in phrases if not p.lacking}
    for meant, worker in itertools.product(meanings.values(), workers):
        formula = formula_for(op.name, meant.params, meant.quirks)
        programs = worker.ask(phrasing.translations, request, meant, formula)
        assert programs or op.name == "ctc_loss", (worker.backend.name, meant)
        yield from programs


def assert_is_fit_to_paste(code, name):
    *imports, function = ast.parse(code).body
    assert function.name == name
    assert all(isinstance(each, ast.Import | ast.ImportFrom) for each in imports)
    *assignments, last = function.body  # so there is no branch, loop or helper
    assert all(isinstance(each, ast.Assign) for each in assignments)
    assert len(function.body) <= 10
    assert len(code.splitlines()) <= 20
    assert max(map(len, code.splitlines())) <= 88

    def names(node):
        return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}

    needed = names(last)
    for assignment in reversed(assignments):
        assigned = names(assignment.targets[0])
        assert assigned <= needed, f"{assigned} is never read"
        needed = (needed - assigned) | names(assignment.value)
    given = {alias.asname or alias.name for each in imports for alias in each.names}
    assert needed - {"len"} == given | {argument.arg for argument in function.args.args}


@pytest.mark.parametrize("op", all_ops())
@needs_mlx
def test_all_code_is_short_and_none_of_it_is_dead(op):
    for params in arguments_of(find_op(op)):
        for code in set(programs_of(find_op(op), params)):
            try:
                assert_is_fit_to_paste(code, op)
            except AssertionError as error:
                raise AssertionError(f"{error}\n{code}") from None


@pytest.mark.parametrize("op", all_ops())
@needs_mlx
def test_every_op_has_a_matching_call(port, op):
    """JAX would compile each program, so the next test traces those instead."""
    *_, own = arguments_of(find_op(op))
    ports = [("keras", "tensorflow", {}), ("mlx", "torch", {})]
    ports += [("torch", "keras", own), ("torch", "mlx", own)]
    if op == "ctc_loss":  # MLX has none, and TensorFlow's is slow
        ports = [("torch", "jax", own)]
    for source, target, params in ports:
        found = port(op, source, target, params)
        assert found.code, (source, target, params)
        assert not any("no named" in reason for reason in found.reasons), (source, target, params)


@pytest.mark.parametrize("op", all_ops().values(), ids=list(all_ops()))
def test_all_code_can_be_compiled(op):
    """In float16, so that a number in the code cannot pass for a float32 tensor by luck."""
    for params in arguments_of(op):
        request = request_for(op, api._checked(op, params))
        meant = subject_of("torch").worker.ask(phrasing.obvious, request)
        asked = (request, meant, formula_for(op.name, meant.params, meant.quirks))
        tensors = probes(op, request.given, [MODERATE])[0].values()
        halves = [a.astype(np.float16) if a.dtype == np.float32 else a for a in tensors]
        for code in subject_of("jax").worker.ask(phrasing.translations, *asked):
            result = jax.eval_shape(defined(code, op.name), *halves)
            assert result.dtype == np.float16 or op.name == "ctc_loss"  # optax's is float32
        if op.name == "ctc_loss":  # which is slow to trace
            continue
        specs = [tf.TensorSpec([None, *a.shape[1:]], a.dtype) for a in halves]
        for code in subject_of("tensorflow").worker.ask(phrasing.translations, *asked)[-1:]:
            graph = tf.function(defined(code, op.name), specs, autograph=False)
            assert graph.get_concrete_function().output_dtypes == tf.float16


@pytest.mark.quick
@pytest.mark.parametrize(
    ("op", "source", "target", "params", "reason"),
    [
        ("leaky_relu", "torch", "tensorflow", {}, "negative slope is 0.2 in tensorflow, not 0.01"),
        ("gelu", "torch", "jax", {}, "tanh approximation"),
        ("cross_entropy", "torch", "tensorflow", {}, "class axis is last"),
        (
            "cross_entropy",
            "torch",
            "keras",
            {"weight": [1, 2, 5]},
            "mean divides by the batch size",
        ),
        (
            "cross_entropy",
            "keras",
            "torch",
            {"weight": [1, 2, 5]},
            "mean divides by the batch size",
        ),
        (
            "cross_entropy",
            "torch",
            "tensorflow",
            {"ignore_index": 0, "label_smoothing": 0.1},
            "has no ignore_index",
        ),
        ("binary_cross_entropy", "keras", "torch", {}, "clipped at 1e-7"),
        ("smooth_l1_loss", "torch", "keras", {"beta": 0.25}, "this is Huber loss"),
        (
            "smooth_l1_loss",
            "jax",
            "torch",
            {"beta": 0.25, "reduction": "sum"},
            "this is Huber loss",
        ),
        ("mse_loss", "torch", "keras", {"reduction": "sum"}, "the last axis is averaged"),
        ("mse_loss", "keras", "jax", {"reduction": "none"}, "the last axis is averaged"),
        ("kl_div", "torch", "jax", {"reduction": "batchmean"}, "the last axis is summed"),
        (
            "binary_cross_entropy_with_logits",
            "torch",
            "jax",
            {"pos_weight": [2, 3]},
            "has no pos_weight",
        ),
        ("softplus", "torch", "keras", {"beta": 2}, "has no beta"),
    ],
)
def test_the_difference_is_named(port, op, source, target, params, reason):
    found = port(op, source, target, params)
    assert any(reason in each for each in found.reasons), found.reasons
    assert next(iter(found.difference.tensors.values())).size <= 27
    assert found.code


@needs_mlx
@pytest.mark.parametrize(
    ("op", "source", "target", "params", "reason"),
    [
        ("hardsigmoid", "tensorflow", "torch", {}, "the slope is 0.2"),
        ("poisson_nll_loss", "keras", "torch", {}, "log input is True in torch, not False"),
        ("gaussian_nll_loss", "torch", "mlx", {"eps": 1}, "a variance below eps"),
        ("triplet_margin_loss", "jax", "torch", {"p": 1}, "the differences keep their signs"),
        ("elu", "torch", "mlx", {}, "exp overflows"),
        ("ctc_loss", "jax", "torch", {}, "mean does not divide each loss by its target's length"),
    ],
)
def test_a_difference_in_a_less_common_op_is_named(port, op, source, target, params, reason):
    found = port(op, source, target, params)
    assert any(reason in each for each in found.reasons), found.reasons
    assert found.difference
    assert found.code


@pytest.mark.quick
def test_calls_that_agree_are_said_to(port):
    found = port("leaky_relu", "torch", "jax", {"negative_slope": 0.1})
    assert (found.difference, found.reasons) == (None, [])
    assert found.kink == pytest.approx((0.1, 1))


def defined(code, name):
    namespace = {}
    exec(code, namespace)
    return namespace[name]


def test_the_printed_code_runs_and_matches(cli):
    text = cli("port", "cross_entropy", "--from", "torch", "--to", "jax").stdout
    assert "class axis is last" in text
    assert "torch leaves out labels of -100" in text
    code = text.split("```python")[1].removesuffix("```\n")
    assert len(code.strip().splitlines()) <= 9
    rng = np.random.default_rng(3)
    logits, labels = rng.normal(size=(2, 5, 7)).astype(np.float32), rng.integers(5, size=(2, 7))
    labels[0, :3], logits[0, 0, :3] = -100, -np.inf  # padding, whose first class is masked
    expected = F.cross_entropy(torch.tensor(logits), torch.tensor(labels)).item()
    assert float(defined(code, "cross_entropy")(logits, labels)) == pytest.approx(expected, 1e-5)


@pytest.mark.quick
def test_a_script_finds_the_function_as_call(port):
    call = defined(port("leaky_relu", "keras", "torch").matching, "call")
    assert call(torch.tensor(-1.0)).item() == pytest.approx(-0.2)


@pytest.mark.parametrize("op", [name for name, op in all_ops().items() if op.elementwise])
@needs_mlx
def test_an_activation_stays_finite_far_beyond_the_probes(port, op):
    import mlx.core as mx

    function = defined(port(op, "torch", "mlx", arguments_of(find_op(op))[-1]).code, op)
    inputs = mx.array([-1e9, -1e4, 0, 1e4, 1e9])
    assert mx.isfinite(function(inputs)).all()
    assert mx.isfinite(mx.grad(lambda x: function(x).sum())(inputs)).all()


@needs_mlx
def test_a_fault_that_no_probe_shows_is_told_and_not_copied(port):
    import mlx.core as mx

    found = port("celu", "torch", "mlx")
    assert "in mlx, the gradient at exactly 0 is wrong" in port_text(found)
    assert mx.grad(defined(found.phrases[1].source, "celu"))(mx.array(0.0)) != 1
    assert mx.grad(defined(found.code, "celu"))(mx.array(0.0)) == 1


def test_keras_finds_the_logits_behind_its_sigmoid(port):
    import keras

    logits, target = np.float32([[-30, 25, 2]]), np.float32([[1, 0, 1]])
    in_keras = float(keras.losses.BinaryCrossentropy()(target, keras.activations.sigmoid(logits)))
    found = port("binary_cross_entropy", "keras", "torch")
    x, y = torch.tensor(logits), torch.tensor(target)
    assert defined(found.code, found.op)(x.sigmoid(), y) < 0.7 * in_keras  # it clips
    together = found.behind[1]
    assert defined(together.code, together.op)(x, y).item() == pytest.approx(in_keras)
    assert "If your model ends in keras.activations.sigmoid" in port_text(found)
    assert together.code in port_text(found)

    _, back = port("binary_cross_entropy", "torch", "keras").behind
    assert "keras.activations.sigmoid(input)" in back.code
    assert float(defined(back.code, back.op)(logits, target)) == pytest.approx(in_keras)


def test_keras_finds_the_logits_behind_its_softmax_unless_it_ignores_a_class(port):
    assert "That was run too" in port_text(port("cross_entropy", "keras", "torch"))
    ignoring = port("cross_entropy", "keras", "torch", {"ignore_index": 0})
    assert ignoring.code
    assert "did not match a port of the logits" in " ".join(port_text(ignoring).split())


@needs_mlx
def test_what_has_no_port_is_said_so(port, monkeypatch):
    assert "no short formula for ctc_loss in mlx" in port_text(port("ctc_loss", "torch", "mlx"))
    with pytest.raises(UsageError, match="dim 7 is out of range"):
        port("softmax", "torch", "mlx", {"dim": 7})
    with pytest.raises(UsageError, match="weight and pos_weight should have the same length"):
        weights = {"weight": [1, 2], "pos_weight": [1, 2, 3]}
        port("binary_cross_entropy_with_logits", "torch", "mlx", weights)

    @toolkit.op(elementwise=True)
    def cube(input):
        """As a plugin's op, it has no usual call and no formula."""

    monkeypatch.setattr(api, "find_op", lambda name: cube)
    with pytest.raises(UsageError, match="nothing to port: torch lists no usual call"):
        port("cube", "torch", "mlx")


class Plugin(opgauge.Adapter):
    usual = Phrasebook(
        "import numpy as np", {"tanh": Usual("np.tanh(input)")}, {"where": "np.where"}
    )


@pytest.mark.quick
def test_a_plugin_needs_only_the_primitives_that_its_ports_use():
    plugin = Subject(InProcess(opgauge.Backend("plugin", f"{__name__}:Plugin"), None))
    in_torch = subject_of("torch")
    assert api._port(find_op("tanh"), {}, plugin, in_torch).code.endswith("F.tanh(input)\n")
    leaky = api._port(find_op("leaky_relu"), {}, in_torch, plugin)
    assert "np.where(input > 0, input, 0.01 * input)" in leaky.code
    assert "matched torch's values on" in port_text(leaky)  # it has no gradients
    assert api._port(find_op("mish"), {}, in_torch, plugin).code is None
