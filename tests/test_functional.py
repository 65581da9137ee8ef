"""torch's own functions pass as their own references, but for faults that plain torch confirms."""

import pytest
import torch
import torch.nn.functional as F

import opgauge
from functional import FUNCTIONAL, ctc_loss, multilabel_margin_loss

NORMS = {"layer_norm", "batch_norm", "instance_norm", "group_norm"}
OVERFLOWING = {"soft_margin_loss", "poisson_nll_loss"}
WITHOUT_16_BITS = {"multi_margin_loss", "multilabel_margin_loss", "ctc_loss"}
FAULTY = {
    "float32": OVERFLOWING,
    "bfloat16": NORMS | OVERFLOWING | WITHOUT_16_BITS,
}


@pytest.mark.parametrize("name", FUNCTIONAL)
def test_no_false_alarm(name):
    function, inputs = FUNCTIONAL[name]
    dtypes = [dtype for dtype, names in FAULTY.items() if name not in names]
    cases = "inputs" if dtypes else "inputs/normal"
    results = opgauge.check(
        function, function, inputs=inputs, dtypes=dtypes or "float32", cases=cases
    )
    results.assert_ok()
    assert not (results.frame["verdict"] == "undefined").any()


def test_every_loss_is_there():
    losses = {name for name in dir(F) if name.endswith(("_loss", "entropy", "_logits", "_div"))}
    assert losses <= set(FUNCTIONAL)


def normal(*shape, offset=0.0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(shape[-1])) + offset


def rows(*values):
    return torch.tensor([values])


def full(value, *shape):
    return torch.full(shape, value)


ZEROS = torch.zeros(70_000, dtype=torch.int64)
ONE = torch.ones(1)
# The dtype, the function, the input whose gradient is taken, the other inputs, and the least error.
CONFIRMED = {
    "normalize": ("float16", F.normalize, rows(0.0, 0.0), [], 1),
    "cosine_similarity": ("float16", F.cosine_similarity, rows(0.0, 0.0), [rows(1.0, 2.0)], 1),
    "layer_norm": ("bfloat16", lambda x: F.layer_norm(x, [67]), normal(9, 67, offset=300), [], 0.1),
    "instance_norm": ("bfloat16", F.instance_norm, normal(3, 3, 67, offset=300), [], 0.1),
    "batch_norm": (
        "bfloat16",
        lambda x: F.batch_norm(x, None, None, training=True),
        normal(37, 9, offset=300),
        [],
        0.1,
    ),
    "group_norm": (
        "bfloat16",
        lambda weight, x: F.group_norm(x, 2, weight),
        full(1.0, 6),
        [normal(3, 6, 4099).abs() + 30],
        0.1,
    ),
    "local_response_norm": (
        "float16",
        lambda x: F.local_response_norm(x, 3),
        full(300.0, 1, 3, 2),
        [],
        0.1,
    ),
    "mse_loss": ("float16", F.mse_loss, rows(300.0, 0.0), [rows(0.0, 0.0)], 1),
    "binary_cross_entropy": ("float16", F.binary_cross_entropy, full(1e-5, 99), [full(1.0, 99)], 1),
    "multilabel_soft_margin_loss": (
        "float16",
        F.multilabel_soft_margin_loss,
        full(30.0, 1, 4099),
        [full(0.0, 1, 4099)],
        1,
    ),
    "soft_margin_loss": ("float32", F.soft_margin_loss, -90 * ONE, [ONE], 1),
    "poisson_nll_loss": ("float32", F.poisson_nll_loss, rows(89.0, 0.0), [rows(1.0, 1.0)], 1),
    "gaussian_nll_loss": ("float16", F.gaussian_nll_loss, 300 * ONE, [0 * ONE, 4 * ONE], 1),
    "cosine_embedding_loss": (
        "float16",
        F.cosine_embedding_loss,
        rows(20.0, 1.0),
        [rows(20.0, 1.0), -ONE],
        0.5,
    ),
    "cross_entropy": ("float16", F.cross_entropy, full(0.0, 70_000, 3), [ZEROS], 1),
    "nll_loss": ("float16", F.nll_loss, full(-1.0, 70_000, 3), [ZEROS], 1),
    "linear_cross_entropy": (
        "float16",
        F.linear_cross_entropy,
        full(300.0, 300, 1),
        [torch.tensor([[0.0], [1.0]]), ZEROS[:300]],
        1,
    ),
}


def value_and_gradient(function, dtype, wide, *tensors):
    x, *rest = (t.to(dtype).to(wide) if t.is_floating_point() else t for t in tensors)
    y = function(x := x.clone().requires_grad_(), *rest)
    upstream = (normal(*y.shape).abs() + 1 if y.dim() else torch.tensor(1.0)).to(dtype)
    return y.double(), torch.autograd.grad(y, x, upstream.to(wide))[0].double()


@pytest.mark.quick
@pytest.mark.parametrize("name", CONFIRMED)
def test_a_fault_shows_against_float64_without_opgauge(name):
    dtype, function, x, others, least = CONFIRMED[name]
    dtype = getattr(torch, dtype)
    got, exact = (
        value_and_gradient(function, dtype, t, x, *others) for t in (dtype, torch.float64)
    )
    errors = [
        (a - b).abs().max() / b.abs().max().clamp(min=1e-30)
        for a, b in zip(got, exact, strict=True)
        if b.to(dtype).isfinite().all()
    ]
    assert any(not error < least for error in errors), errors


@pytest.mark.quick
def test_batch_norm_reads_a_strided_weight_wrongly():
    x, weight, upstream = normal(4, 5).requires_grad_(), normal(10)[::2], normal(5, 4).T.clone()

    def gradient(weight):
        y = F.batch_norm(x, None, None, weight, training=True)
        return torch.autograd.grad(y, x, upstream.contiguous())[0]

    assert (gradient(weight) - gradient(weight.contiguous())).abs().max() > 0.1


@pytest.mark.quick
def test_three_losses_lack_16_bits():
    x, labels = normal(4, 5).bfloat16(), ZEROS[:4]
    for loss in (F.multi_margin_loss, multilabel_margin_loss):
        with pytest.raises(NotImplementedError):
            loss(x, labels)
    with pytest.raises(NotImplementedError):
        ctc_loss(x[:, None], labels[None, :1])
