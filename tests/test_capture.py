"""`opgauge.capture`, on real torch models."""

import inspect
import math
import warnings
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

import opgauge
from opgauge.cases.loader import load_cases, shipped_cases
from opgauge.commands.bench.benchmark import Benchmark
from opgauge.core.formats import FORMATS
from opgauge.ops.registry import all_ops

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TORCH_OPS = [name for name in all_ops() if hasattr(F, name)]


def randn(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def tensors_of(case):
    return case.unrounded(0, FORMATS["float64"])


def answer_of(case):
    return opgauge.exact(case.op.name, **tensors_of(case), **case.params)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "captured"


@pytest.fixture
def cases_of(folder):
    """Captures a function, and loads the specs as `run` does, which verifies them."""

    def capture(function, **options):
        with opgauge.capture(folder, **options) as captured:
            capture.result = function()
        capture.left_out = {name: reason for name, reason in captured.left_out}
        capture.summary = captured.summary
        return load_cases([folder]) if captured.cases else []

    return capture


def module_of(op):
    plain = op.replace("_", "")
    other = {"binarycrossentropy": "bce", "binarycrossentropywithlogits": "bcewithlogits"}
    names = (plain, other.get(plain, plain) + "loss")
    return next(getattr(nn, name) for name in dir(nn) if name.lower() in names)


def example_of(op):
    """The tensors and parameters of a small shipped case that states as many as any."""
    small = [
        case
        for case in shipped_cases([op])
        if case.family and case.spec.check and 1 < math.prod(case.shape) <= 20_000
        if len(case.shape) > 1 and not case.spec.via and not case.spec.expect
    ]
    case = max(small, key=lambda case: len(case.op.in_play(case.params)))
    tensors = {name: torch.from_numpy(array) for name, array in tensors_of(case).items()}
    return tensors, {**case.op.defaults, **case.params}


@pytest.mark.parametrize("op", TORCH_OPS)
def test_every_op_is_captured_through_its_function_and_its_module(op, cases_of):
    tensors, params = example_of(op)
    taken = inspect.signature(module_of(op)).parameters
    tensors = {k: t for k, t in tensors.items() if k in all_ops()[op].required or k in taken}
    module = module_of(op)(**{k: v for k, v in (tensors | params).items() if k in taken})
    if op == "prelu":
        module.weight = nn.Parameter(tensors["weight"])
    passed = [t for name, t in tensors.items() if name not in taken and name != "weight"]
    expected = opgauge.exact(op, **tensors, **params)
    for call in (partial(getattr(F, op), **tensors, **params), partial(module, *passed)):
        (case,) = cases_of(call)
        assert case.op.name == op and case.dtypes == ("float64",)
        np.testing.assert_array_equal(answer_of(case), expected)
        torch.testing.assert_close(cases_of.result, call(), rtol=0, atol=0, equal_nan=True)
    assert case.name.startswith(type(module).__name__)
    # Cut as short as it can be, it is still a call with an answer.
    (case,) = cases_of(call, max_elements=1)
    assert not case.spec.cut_from or case.spec.cut_from == list(passed[0].shape)


X, LABELS = randn(4, 6), torch.tensor([0, 5, -100, 2])
SPELLINGS = {
    "torch": ("relu", lambda x: torch.relu(x)),
    "method": ("tanh", lambda x: x.tanh()),
    "special": ("sigmoid", lambda x: torch.special.expit(x)),
    "special dim": ("log_softmax", lambda x: torch.special.log_softmax(x, 0)),
    "axis": ("softmax", lambda x: x.softmax(axis=0)),
    "in place": ("sigmoid", lambda x: x.sigmoid_()),
    "inplace=": ("elu", lambda x: F.elu(x, 0.5, True)),
    "built-in in place": ("leaky_relu", lambda x: F.leaky_relu_(x, 0.3)),
    "out=": ("tanh", lambda x: torch.tanh(x, out=x)),
    "built-in": ("softplus", lambda x: F.softplus(x, 2, 30)),
    "NumPy's number": ("leaky_relu", lambda x: F.leaky_relu(x, np.float32(0.25))),
    "exported": ("gelu", lambda x: torch.ops.aten.gelu.default(x, approximate="tanh")),
    "implicit dim": ("softmax", lambda x: nn.Softmax()(x.view(2, 2, 6))),
    "size_average": ("mse_loss", lambda x: F.mse_loss(x, X.flip(0), False)),
    "reduce": ("cross_entropy", lambda x: F.cross_entropy(x, LABELS, reduce=False)),
    "reduction as a number": ("kl_div", lambda x: torch.kl_div(x, X.abs(), 2)),
    "keywords in any order": ("kl_div", lambda x: torch.kl_div(target=X.abs(), input=x)),
    "weight": ("l1_loss", lambda x: F.l1_loss(x, X.flip(0), weight=X.abs(), reduction="sum")),
    "broadcast target": ("mse_loss", lambda x: F.mse_loss(x, X[0])),
    "broadcast both": ("smooth_l1_loss", lambda x: F.smooth_l1_loss(x[:, :1], X[:, 1])),
    "whole numbers": ("l1_loss", lambda x: F.l1_loss(x, torch.ones(4, 6, dtype=torch.long))),
    "probabilities": ("cross_entropy", lambda x: F.cross_entropy(x, X.abs() / 9)),
    "one row": ("cross_entropy", lambda x: F.cross_entropy(x[0], LABELS[1])),
    "one label in a list": ("nll_loss", lambda x: F.nll_loss(x[0], LABELS[1:2])),
    "scalar": ("silu", lambda x: F.silu(x[0, 0])),
    "masks": ("softmax", lambda x: x.masked_fill(X.triu(1) != 0, -math.inf).softmax(-1)),
    "variance of a row": ("gaussian_nll_loss", lambda x: F.gaussian_nll_loss(x, -X, X[:, 0] ** 2)),
    "variance as a number": ("gaussian_nll_loss", lambda x: F.gaussian_nll_loss(x, -X, 0.5)),
    "joined targets": (
        "ctc_loss",
        lambda x: F.ctc_loss(x.view(4, 2, 3), torch.tensor([1, 2, 1]), (4, 3), (2, 1)),
    ),
    "one sequence": ("ctc_loss", lambda x: F.ctc_loss(x, torch.tensor([1, 2]), (4,), (2,))),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_case_has_the_answer_that_the_call_gave(spelling, cases_of):
    op, call = SPELLINGS[spelling]
    (case,) = cases_of(lambda: call(X.clone()))
    assert case.op.name == op
    assert torch.equal(cases_of.result, call(X.clone()))
    np.testing.assert_allclose(answer_of(case), cases_of.result, rtol=1e-4, atol=1e-6)


def autocast(function):
    return torch.autocast("cpu", torch.bfloat16)(function)


@pytest.mark.parametrize(
    ("call", "dtype", "pinned"),
    [
        (autocast(lambda: F.gelu(X @ X.T)), "bfloat16", {}),
        (autocast(lambda: F.cross_entropy(X.bfloat16(), LABELS)), "float32", {}),
        (autocast(lambda: F.prelu(X, torch.tensor([0.1]))), "bfloat16", {}),
        (lambda: F.softmax(X.half(), -1, dtype=torch.float32), "float32", {}),
        (lambda: F.mse_loss(X.bfloat16(), X), "bfloat16", {"target": "float32"}),
        (
            lambda: F.binary_cross_entropy_with_logits(X, (X > 0).half()),
            "float32",
            {"target": "float16", "value": "float16"},
        ),
        (
            autocast(lambda: F.multilabel_soft_margin_loss(X.bfloat16(), (X > 0).float())),
            "bfloat16",
            {"target": "float32"},
        ),
    ],
)
def test_the_dtype_is_the_one_that_the_op_computed_in(call, dtype, pinned, cases_of):
    (case,) = cases_of(call)
    assert (case.dtypes, case.spec.pinned) == ((dtype,), pinned)


def test_layouts_and_the_gradient_of_a_target_are_kept(cases_of):
    image = randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    target = X.clone().requires_grad_()
    calls = lambda: (F.elu(X.T), F.mse_loss(X[:, :3], target[:, 3:]), F.relu(image))  # noqa: E731
    elu, mse, relu = cases_of(calls)
    assert [case.layout for case in (elu, mse, relu)] == ["transposed", "padded", "permuted"]
    assert mse.spec.quantities == ["value", "grad:input", "grad:target"]


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)
        self.attention = nn.MultiheadAttention(16, 2, dropout=0.1, batch_first=True)
        self.head = nn.Sequential(nn.Linear(16, 9), nn.SiLU(inplace=True))

    def forward(self, x):
        x = self.encoder(x, src_key_padding_mask=torch.arange(5) >= torch.tensor([[5], [3]]))
        return self.head(self.attention(x, x, x)[0])


def saving_casts():
    return create_selective_checkpoint_contexts(
        lambda _, op, *args, **kwargs: op is torch.ops.aten._to_copy.default
    )


STEPS = {
    "training": (nullcontext, lambda model, x: model(x)),
    "autocast": (partial(torch.autocast, "cpu"), lambda model, x: model(x)),
    "checkpoint": (nullcontext, partial(checkpoint, use_reentrant=False)),
    "reentrant": (nullcontext, partial(checkpoint, use_reentrant=True)),
    "selective": (
        partial(torch.autocast, "cpu", cache_enabled=False),
        partial(checkpoint, use_reentrant=False, context_fn=saving_casts),
    ),
    "no_grad": (torch.no_grad, lambda model, x: model(x)),
    "fast path": (torch.inference_mode, lambda model, x: model.eval()(x)),
}


@pytest.mark.parametrize("kind", STEPS)
def test_results_gradients_and_random_state_do_not_change(kind, cases_of):
    context, forward = STEPS[kind]

    def step():
        torch.manual_seed(0)
        model, x = Model(), torch.randn(2, 5, 16, requires_grad=True)
        with context():
            logits = forward(model, x)
            loss = nn.CrossEntropyLoss()(logits.mT, torch.randint(9, (2, 5)))
        if loss.requires_grad:
            loss.backward()
        gradients = [p.grad for p in model.parameters() if p.grad is not None]
        return [logits, loss, torch.get_rng_state(), *gradients]

    with torch.random.fork_rng():
        cases = {case.op.name: case for case in cases_of(step)}
        assert all(torch.equal(a, b) for a, b in zip(step(), cases_of.result, strict=True))
    assert cases["silu"].name == "Model.head.1/2x5x9"
    assert "log_softmax" not in cases
    if kind == "fast path":
        assert {"_transformer_encoder_layer_fwd", "_native_multi_head_attention"} <= set(
            cases_of.left_out
        )
    else:
        assert "of 2 such calls" in cases["gelu"].spec.note
        assert all(f"Model.encoder.layers.{n}" in cases["gelu"].spec.note for n in (0, 1))
        if hasattr(torch.overrides, "redispatch_function"):
            assert cases["softmax"].name.startswith("Model.attention/")
    assert type(torch.overrides) is type(math)


def test_compiled_code_stays_compiled_and_can_be_run_eagerly(cases_of):
    def opaque(graph, inputs):
        """As a fused kernel, it makes no call that torch reports."""
        return lambda x: [x * 0 + 7]

    model = torch.compile(nn.Sequential(nn.GELU()), backend=opaque, fullgraph=True)
    assert cases_of(lambda: model(X)) == []
    assert (cases_of.result == 7).all() and "force_eager" in cases_of.summary
    with torch.compiler.set_stance("force_eager"):
        (case,) = cases_of(lambda: model(X))
    assert case.name == "Sequential.0/4x6" and "force_eager" not in cases_of.summary


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: F.relu(X.to("meta")), "no plain data"),
        (lambda: F.relu(X.to_sparse()), "sparse"),
        (lambda: F.relu(torch.nested.nested_tensor([X, X[:2]])), "nested"),
        (lambda: torch.tanh(X * 1j), "complex64"),
        (lambda: F.relu(LABELS), "int64"),
        (lambda: F.relu(X[:0]), "empty"),
        (lambda: F.relu(X.view(4, 6, *[1] * 7)), "more axes"),
        (lambda: torch.vmap(F.relu)(X), "torch.func"),
        (lambda: F.cross_entropy(X, LABELS * 0 - 100), "no exact answer"),
        (lambda: (X - math.inf).softmax(-1), "no exact answer"),
        (lambda: F.hardtanh(X, 0, math.inf), "finite number"),
        (lambda: F.layer_norm(X, [6]), "no such op"),
    ],
)
def test_what_no_spec_can_hold_is_left_out_with_a_reason(call, reason, cases_of):
    (case,) = cases_of(lambda: (call(), F.mish(X)))
    assert case.op.name == "mish"
    (given,) = cases_of.left_out.values()
    assert reason in given and given in cases_of.summary


def test_a_later_batch_stands_in_for_one_without_an_answer(cases_of):
    (case,) = cases_of(lambda: [F.nll_loss(X, y) for y in (LABELS * 0 - 100, LABELS)])
    assert tensors_of(case)["target"].tolist() == LABELS.tolist()


def test_rows_without_an_answer_are_cut_away(cases_of):
    scores = randn(8, 6)
    scores[:2] = -math.inf
    (case,) = cases_of(lambda: scores.softmax(-1))
    assert np.isfinite(answer_of(case)).all() and answer_of(case).shape == (4, 6)
    assert case.spec.cut_from == [8, 6] and "no exact answer" in case.spec.note


def test_a_cut_keeps_every_class_and_rows_whose_labels_count(cases_of):
    logits, labels = randn(3, 500, 40), torch.full((3, 40), -100)
    labels[2, 30:] = torch.arange(10)
    (case,) = cases_of(lambda: F.cross_entropy(logits, labels), max_elements=2000)
    assert "input[2:3, :, 30:34]" in case.spec.note and "cut to 1x500x4" in cases_of.summary
    assert case.spec.cut_from == [3, 500, 40]
    np.testing.assert_array_equal(tensors_of(case)["input"], logits[2:, :, 30:34])
    assert tensors_of(case)["target"].tolist() == [[0, 1, 2, 3]]


def test_the_largest_input_of_the_layers_is_kept(cases_of):
    layers, spiked = nn.ModuleList(nn.GELU() for _ in range(3)), randn(100, 6)
    spiked[70, 1] = -900

    class Stack(nn.Module):
        def training_step(self):
            for layer, x in zip(self.layers, (randn(100, 6), spiked, randn(100, 6)), strict=True):
                layer(x)

    model = Stack()
    model.layers = layers
    (case,) = cases_of(model.training_step, max_elements=60)
    assert case.name == "Stack.layers.1/100x6" and tensors_of(case)["input"].min() == -900


def test_a_long_run_of_changing_calls_stays_small(cases_of):
    def train():
        for step in range(1, 600):
            nn.Tanh()(torch.ones(step))
            F.leaky_relu(X, 1 / step)

    cases = cases_of(train, max_cases=12)
    lengths = [tensors_of(case)["input"].size for case in cases if case.op.name == "tanh"]
    assert lengths == [1, 2, 3, 4, 8, 16, 32, 64, 128, 256, 512]
    assert len(cases) == 11 + 12
    assert "max_cases=12" in cases_of.left_out["leaky_relu"]


@pytest.mark.parametrize("name", ["null", "a: [b] #c", "two\nlines\t\ud800", "模块 '\"", "x" * 900])
def test_any_name_of_a_module_stays_text(name, cases_of):
    model = type("1e3", (nn.Sequential,), {})()
    model.add_module(name, nn.ReLU())
    (case,) = cases_of(lambda: model(X))
    shown = name.encode("unicode_escape").decode() if "\n" in name else name[-200:]
    assert case.name.endswith(f"{shown}/4x6") and shown in case.spec.note


def test_a_capture_replaces_an_earlier_one_and_nothing_else(cases_of, folder, write):
    notes = write("captured/tensors/notes.txt", "mine")
    cases_of(lambda: F.relu(X))
    assert [case.op.name for case in cases_of(lambda: F.gelu(X))] == ["gelu"]
    assert "earlier capture" in cases_of.summary and len(list(folder.rglob("*.npy"))) == 1
    assert cases_of(lambda: X + 1) == [] and "Captured nothing" in cases_of.summary
    assert [file for file in folder.rglob("*") if file.is_file()] == [notes]


@pytest.mark.parametrize("name", ["relu.yaml", "more/mine.yml", "capture.txt"])
def test_a_folder_with_the_users_specs_is_refused_before_the_block(name, cases_of, write):
    cases_of(lambda: F.relu(X))
    file = write(f"captured/{name}", "mine")
    with pytest.raises(opgauge.OpgaugeError, match=f"{name} was not written by a capture"):
        cases_of(pytest.fail)
    assert file.read_text() == "mine"


def test_an_exception_passes_and_the_calls_before_it_are_kept(cases_of, folder, capsys):
    for before in (F.relu, print):
        with pytest.raises(ZeroDivisionError):
            cases_of(lambda before=before: (before(X), 1 / 0))
        assert [case.op.name for case in load_cases([folder])] == ["relu"]
        assert "raised an exception" in capsys.readouterr().err
    assert not torch.overrides.has_torch_function((X,))


def test_a_failure_to_write_does_not_hide_the_blocks_exception(cases_of, write):
    with pytest.raises(ZeroDivisionError) as raised:
        cases_of(lambda: (F.relu(X), write("captured/relu.yaml", "mine"), 1 / 0))
    assert "relu.yaml was not written by a capture" in raised.value.__notes__[0]


def test_a_callers_warning_filters_change_nothing(cases_of):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(cases_of(lambda: F.softmax(X.masked_fill(X > 1, -math.inf), 0))) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"folder": nn.ReLU()}, "takes the folder"),
        ({"folder": __file__}, "is a file"),
        ({"folder": f"{__file__}/below"}, "cannot write"),
        ({"max_elements": 2**25}, "max_elements"),
        ({"max_cases": 0}, "max_cases"),
    ],
)
def test_bad_arguments(arguments, message, folder):
    with (
        pytest.raises(opgauge.OpgaugeError, match=message),
        opgauge.capture(**{"folder": folder} | arguments),
    ):
        pass


def test_run_judges_the_cut_and_bench_times_the_models_shapes(cases_of, cli):
    logits, labels = randn(300, 50), torch.arange(300) % 50
    call = partial(F.cross_entropy, logits, labels, torch.ones(50), reduction="none")
    (case,) = cases_of(call, max_elements=500)
    assert "Passed" in cli("run", "captured", "--backend", "numpy").text
    assert tensors_of(case)["input"].shape == (10, 50)
    timed = {"input": (300, 50), "target": (300,), "weight": (50,), "value": (300,)}
    assert Benchmark(case, "float32", 0).shapes == timed


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("cut_from: [4, 9], inputs: {input: [[1, 2]]}", "works along axis 1"),
        ("cut_from: [4], inputs: {input: [[1, 2]]}", "is no part of"),
        ("cut_from: [9, 2], family: normal, shape: [4, 2]", "for stored tensors"),
    ],
)
def test_a_wrong_cut_from_is_refused(keys, message, write):
    spec = write("spec.yaml", f"{{op: softmax, cases: [{{name: a, {keys}}}]}}")
    with pytest.raises(opgauge.OpgaugeError, match=message):
        load_cases([spec])
