"""Checks every loss and activation of torch.nn.functional, and its norms, as its own reference.

A finding is then either a fault of torch's or a false alarm. tests/test_functional.py confirms each
kind without opgauge.

    python benchmarks/functional.py [SEED] [NAME...]
"""

import sys
from functools import partial

import torch
import torch.nn.functional as F

import opgauge

X = {"x": "values[n, h]"}
LOGITS = {"x": "logits[n, c]"}
PAIR = {"x": "values[n, h]", "target": "values[n, h]"}
BINARY = {"x": "logits[n, c]", "target": "binary[n, c]"}


def signs(binary):
    return 2 * binary - 1


def multilabel_margin_loss(x, labels, **options):
    """Each row has one class, and then -1 to end its list."""
    target = F.pad(labels[:, None], (0, x.shape[1] - 1), value=-1)
    return F.multilabel_margin_loss(x, target, **options)


def ctc_loss(logits, labels, **options):
    """Its gradient is right only behind a log_softmax. Class 0 is the blank."""
    steps, rows, _ = logits.shape
    lengths = [steps] * rows, [labels.shape[1]] * rows
    return F.ctc_loss(logits.log_softmax(-1), labels.clamp(min=1), *lengths, **options)


ACTIVATIONS = {
    **{
        name: (getattr(F, name), X)
        for name in [
            "relu",
            "relu6",
            "hardtanh",
            "hardswish",
            "hardsigmoid",
            "elu",
            "selu",
            "celu",
            "leaky_relu",
            "rrelu",
            "gelu",
            "logsigmoid",
            "hardshrink",
            "softshrink",
            "tanhshrink",
            "softsign",
            "softplus",
            "tanh",
            "sigmoid",
            "silu",
            "mish",
        ]
    },
    "gelu-tanh": (partial(F.gelu, approximate="tanh"), X),
    "threshold": (partial(F.threshold, threshold=0.5, value=-1.0), X),
    "prelu": (F.prelu, {**X, "weight": "weights[h]"}),
    "glu": (lambda a, b: F.glu(torch.cat([a, b], -1)), PAIR),
    **{n: (partial(getattr(F, n), dim=-1), LOGITS) for n in ("softmax", "log_softmax")},
    "softmin": (partial(F.softmin, dim=-1), X),
    "normalize": (F.normalize, X),
    "cosine_similarity": (F.cosine_similarity, PAIR),
    "pairwise_distance": (F.pairwise_distance, PAIR),
    "rms_norm": (lambda x, w: F.rms_norm(x, w.shape, w), {**X, "weight": "weights[h]"}),
    "layer_norm": (
        lambda x, w, b: F.layer_norm(x, w.shape, w, b),
        {**X, "weight": "weights[h]", "bias": "weights[h]"},
    ),
    "group_norm": (
        lambda x, w: F.group_norm(x, 2, w),
        {"x": "values[n, 6, h]", "weight": "weights[6]"},
    ),
    "batch_norm": (
        lambda x, w: F.batch_norm(x, None, None, w, training=True),
        {**X, "weight": "weights[h]"},
    ),
    "instance_norm": (F.instance_norm, {"x": "values[n, c, h]"}),
    "local_response_norm": (partial(F.local_response_norm, size=3), {"x": "values[n, c, h]"}),
}
TRIPLET = {"anchor": "values[n, h]", "positive": "values[n, h]", "negative": "values[n, h]"}
LOSSES = {
    **{n: (getattr(F, n), PAIR) for n in ("l1_loss", "mse_loss", "smooth_l1_loss", "huber_loss")},
    "binary_cross_entropy": (
        F.binary_cross_entropy,
        {"x": "probabilities[n, c]", "target": "binary[n, c]"},
    ),
    "binary_cross_entropy_with_logits": (F.binary_cross_entropy_with_logits, BINARY),
    "multilabel_soft_margin_loss": (F.multilabel_soft_margin_loss, BINARY),
    "soft_margin_loss": (lambda x, t, **k: F.soft_margin_loss(x, signs(t), **k), BINARY),
    "hinge_embedding_loss": (lambda x, t, **k: F.hinge_embedding_loss(x, signs(t), **k), BINARY),
    "cross_entropy": (F.cross_entropy, {**LOGITS, "target": "labels[n] of c or -100"}),
    "cross_entropy-soft": (F.cross_entropy, {**LOGITS, "target": "distribution[n, c]"}),
    "nll_loss": (F.nll_loss, {"x": "log_probabilities[n, c]", "target": "labels[n] of c or -100"}),
    "kl_div": (F.kl_div, {"x": "log_probabilities[n, c]", "target": "distribution[n, c]"}),
    "poisson_nll_loss": (F.poisson_nll_loss, {**X, "target": "positive[n, h]"}),
    "gaussian_nll_loss": (F.gaussian_nll_loss, {**PAIR, "variance": "positive[n, h]"}),
    "margin_ranking_loss": (
        lambda a, b, t, **k: F.margin_ranking_loss(a, b, signs(t), **k),
        {"a": "values[n]", "b": "values[n]", "target": "binary[n]"},
    ),
    "cosine_embedding_loss": (
        lambda a, b, t, **k: F.cosine_embedding_loss(a, b, signs(t), **k),
        {"a": "values[n, h]", "b": "values[n, h]", "target": "binary[n]"},
    ),
    "triplet_margin_loss": (F.triplet_margin_loss, TRIPLET),
    "triplet_margin_with_distance_loss": (F.triplet_margin_with_distance_loss, TRIPLET),
    "multi_margin_loss": (F.multi_margin_loss, {"x": "values[n, c]", "target": "labels[n] of c"}),
    "multilabel_margin_loss": (
        multilabel_margin_loss,
        {"x": "values[n, c]", "target": "labels[n] of c"},
    ),
    "ctc_loss": (ctc_loss, {"logits": "logits[50, n, c]", "labels": "labels[n, 7] of c"}),
    "linear_cross_entropy": (
        F.linear_cross_entropy,
        {**X, "weight": "weights[v, h]", "target": "labels[n] of v or -100"},
    ),
}
FUNCTIONAL = ACTIVATIONS | LOSSES
UNREDUCED = {f"{name}/none": (partial(f, reduction="none"), i) for name, (f, i) in LOSSES.items()}


def main(seed=0, *names):
    for name, (function, inputs) in (FUNCTIONAL | UNREDUCED).items():
        if name in names or not names:
            results = opgauge.check(function, function, inputs=inputs, seed=int(seed))
            print(f"{name}: {'passes' if results.ok else ''}", *results.problems, flush=True)
            for finding in results.findings:
                print(f"  {', '.join(finding.dtypes)}: {finding.cause}\n    {finding.worst_text}")


if __name__ == "__main__":
    main(*sys.argv[1:])
