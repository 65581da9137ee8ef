"""A user's own tensors are replayed, for a reference or a named op."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import opgauge

GENERATOR = torch.Generator().manual_seed(0)
X, WEIGHT = torch.randn(6, 16, generator=GENERATOR), torch.ones(16)
LABELS = torch.tensor([0, 3, 15, 2, 2, 7])


def scaled(x, weight):
    return x.tanh() * weight


def wrong_at_a_magic_number(x, weight):
    return scaled(x, weight) + (x == 1234.5)


def test_only_the_examples_run_in_their_own_dtypes():
    given = [(X.bfloat16(), WEIGHT), (X[0].numpy(), WEIGHT.numpy())]
    results = opgauge.check(scaled, scaled, examples=given)
    results.assert_ok()
    rows = results.frame[["case", "dtype", "shape", "pinned"]].drop_duplicates()
    assert rows.to_numpy().tolist() == [
        ["examples/1", "bfloat16", "6x16", "weight=float32"],
        ["examples/2", "float32", "16", ""],
    ]
    assert set(results.frame["quantity"]) == {"value", "grad:x", "grad:weight"}


def test_an_example_shows_what_no_family_does_and_is_always_ordinary():
    magic = torch.full((2, 16), 1234.5)
    before = magic.clone()
    inputs = {"x": "values[n, h]", "weight": "weights[h]"}
    options = {"inputs": inputs, "dtypes": "float32", "cases": ["inputs", "examples"]}
    results = opgauge.check(wrong_at_a_magic_number, scaled, examples=[(magic, WEIGHT)], **options)
    (finding,) = results.findings
    assert {row.case for row in finding.rows} == {"examples/1"} and finding.reach == "ordinary"
    assert "inputs/normal" in set(results.frame["case"]) and torch.equal(magic, before)


@pytest.mark.parametrize(
    "strided", [X.T.contiguous().T, torch.cat([X, X], 1)[:, :16], torch.stack([X, X], 2)[..., 0]]
)
def test_an_example_keeps_its_kind_of_layout(strided):
    def packed(x):
        return x.as_strided(x.shape, (x.shape[1], 1)).tanh()

    for op in ("tanh", torch.tanh):
        opgauge.check(packed, op, examples=[X]).assert_ok()
        assert not opgauge.check(packed, op, examples=[strided]).ok


def test_a_target_needs_no_gradient_unless_its_tensor_asks_for_one():
    def kernel(x, target):
        return F.binary_cross_entropy_with_logits(x, target.detach())

    reference, target = F.binary_cross_entropy_with_logits, (X > 0).float()
    opgauge.check(kernel, reference, examples=[(X, target)]).assert_ok()
    assert not opgauge.check(kernel, reference, examples=[(X, target.requires_grad_())]).ok


def test_a_named_op_takes_tensors_by_position_or_by_name():
    def kernel(x, labels, weight=None):
        return F.cross_entropy(x, labels)

    opgauge.check(kernel, "cross_entropy", examples=[(X, LABELS)]).assert_ok()
    weighted = {"input": X, "target": LABELS, "weight": torch.arange(1.0, 17)}
    assert not opgauge.check(kernel, "cross_entropy", examples=[weighted]).ok


def test_labels_keep_their_dtype():
    def kernel(x, labels):
        assert labels.dtype == torch.int32
        return F.cross_entropy(x, labels.long())

    for op in ("cross_entropy", kernel):
        opgauge.check(kernel, op, examples=[(X, LABELS.int())]).assert_ok()
    inputs = {"x": "logits[n, v]", "labels": "labels[n] of v or -100 int32"}
    opgauge.check(kernel, kernel, inputs=inputs, dtypes="float32", cases="inputs").assert_ok()


def test_an_empty_example_and_one_with_a_parameter():
    opgauge.check(torch.tanh, torch.tanh, examples=[(X[:0],)]).assert_ok()
    results = opgauge.check(scaled, scaled, examples=[(X, torch.nn.Parameter(WEIGHT))])
    assert set(results.frame["quantity"]) == {"value", "grad:x", "grad:weight"}


def test_a_large_example_is_cut_by_rows():
    def pairwise(x):
        return (x[:, None] - x[None]).abs().sum((1, 2))

    example = np.random.default_rng(0).normal(size=(4000, 2)).astype("float32")
    results = opgauge.check(pairwise, pairwise, examples=[example], gradients=False)
    assert results.ok and "examples/1 from 4000 rows to 1000" in str(results)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("op", "examples", "said"),
    [
        (scaled, [], "list of tuples"),
        (scaled, X, "list of tuples"),
        (scaled, (X, WEIGHT), "write one as"),
        (scaled, [(X, WEIGHT, X)], "needs|takes"),
        (scaled, [(X, ["ones"])], "weight is no tensor of real numbers"),
        (scaled, [(X, None)], "functools.partial"),
        (scaled, [(X, 1e-8)], "functools.partial"),
        (lambda x, a=0, b=0: x + a - b, [{"x": X, "b": X}], "cannot leave out a"),
        (scaled, [(X, WEIGHT[:3])], "examples/1: the reference raises"),
        (scaled, [(torch.zeros(1).expand(2**20, 2**20), WEIGHT)], "limit of 16,777,216"),
        ("cross_entropy", [(X,)], "lacks target"),
        ("cross_entropy", [(X, LABELS[:2])], "mismatched shapes"),
        ("cross_entropy", [(X, LABELS + 16)], "no exact answer"),
        ("cross_entropy", [(X, LABELS, WEIGHT)], "gives weight, which the function does not take"),
    ],
)
def test_bad_examples(op, examples, said):
    with pytest.raises(opgauge.OpgaugeError, match=said):
        opgauge.check(lambda x, *rest: x, op, examples=examples)


def test_the_command_takes_specs(cli, write, stored):
    write("mine.py", "def kernel(x):\n    return x.tanh() + (x == 77)\n")
    write("calm.yaml", "op: tanh\ncases: [{name: calm, inputs: {input: [1, 2]}, dtypes: float32}]")
    write("odd.yaml", "op: tanh\ncases: [{name: odd, inputs: {input: [1, 77]}, dtypes: float32}]")
    cli("check", "mine:kernel", "calm.yaml", "--op", "tanh")
    assert set(stored().frame["case"]) == {"calm"}
    declared = ("--reference", "torch:tanh", "--input", "input=values[n]", "--case", "odd")
    for how in (("--op", "tanh"), declared):
        assert "odd, float32" in cli("check", "mine:kernel", "odd.yaml", *how, status=1).text
        assert "input = torch.tensor([77.0]" in cli("repro").text
