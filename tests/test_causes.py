"""A cause says only what the evidence shows, and one fault is one finding."""

import math

import pytest
import torch
import torch.nn.functional as F

import opgauge


def failing(function, op, **options):
    results = opgauge.check(function, op, **{"dtypes": "float32", "max_size": 20_000} | options)
    return [finding for finding in results.findings if finding.fails]


def first_rows_upstream(x, t):
    losses = F.cross_entropy(x, t, reduction="none")
    if losses.requires_grad:
        losses.register_hook(lambda upstream: upstream.flatten()[0].expand_as(upstream))
    return losses


def keeping_ignored_rows(x, t, ignore_index=-100):
    return F.cross_entropy(x, t.masked_fill(t == ignore_index, 0))


def online_softmax(x):
    top, total = torch.full_like(x[..., :1], -math.inf), 0
    for block in x.split(32, -1):
        higher = torch.maximum(top, block.detach().amax(-1, keepdim=True))
        total = total * (top - higher).exp() + (block - higher).exp().sum(-1, keepdim=True)
        top = higher
    return (x - top).exp() / total


def counting_in_the_dtype(x, t):
    count = x.new_tensor(min(len(x), 256) if x.dtype == torch.bfloat16 else len(x))
    return F.nll_loss(x.float(), t, reduction="sum") / count


def gelu_new(x):
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


@pytest.mark.parametrize(
    ("function", "op", "options", "cause", "onset"),
    [
        (
            first_rows_upstream,
            "cross_entropy",
            {"params": {"reduction": "none"}},
            "the upstream",
            "",
        ),
        (keeping_ignored_rows, "cross_entropy", {}, "only with ignored rows", ""),
        (lambda x: x.exp() / x.exp().sum(-1, keepdim=True), "softmax", {}, "overflow", "88.7"),
        (online_softmax, "softmax", {"cases": "rows"}, "leading masked block", ""),
        (
            counting_in_the_dtype,
            "nll_loss",
            {"dtypes": "bfloat16", "ranks": [2]},
            "16-bit",
            "265x3",
        ),
        (
            lambda x: x.exp().log1p(),
            "softplus",
            {"dtypes": ["float16", "float32"], "gradients": False},
            "overflow",
            "88.7",
        ),
        (gelu_new, "gelu", {"dtypes": "float16", "params": {"approximate": "tanh"}}, "", "147.9"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_one_fault_is_one_finding_with_its_cause(function, op, options, cause, onset):
    (finding,) = failing(function, op, **options)
    assert cause in finding.cause
    assert onset in max(row.onset for row in finding.rows)
    assert finding.remedy


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.clamp(-4, 4).sigmoid(),
        lambda x: ((x.float() * 8).round() / 8).sigmoid().to(x.dtype),
        lambda x: (x / 6 + 0.5).clamp(0, 1),
        lambda x: x * 0,
    ],
    ids=["clamp", "table", "approximation", "zero"],
)
def test_no_cause_is_guessed(function, dtype):
    causes = [
        finding.cause for finding in failing(function, "sigmoid", dtypes=dtype, gradients=False)
    ]
    assert causes
    for word in ("cancellation", "constant factor", "accumulation", "only ", "overflow"):
        assert not [cause for cause in causes if word in cause]


def test_a_sweep_names_the_overflow_and_where_it_starts(cli, write):
    write("kernels.py", "import numpy as np\ndef sigmoid(x):\n    return 1 / (1 + np.exp(-x))")
    options = ("--op", "sigmoid", "--framework", "numpy", "--dtype", "float16")
    text = cli("sweep", "kernels:sigmoid", *options, status=1).text
    assert "it starts just where exp overflows" in text
    assert "to -11.094" in text


def test_an_activation_that_widens_is_said_to():
    results = opgauge.check(lambda x: x.float().tanh(), "tanh", dtypes="bfloat16", cases="values")
    assert results.ok
    assert "Wider dtype: tanh on torch returns float32 for bfloat16." in str(results)


def test_an_op_is_not_said_to_widen_for_the_ops_of_an_identity():
    assert "Wider dtype" not in str(opgauge.run(ops="tanh", backends="numpy", dtypes="float16"))
