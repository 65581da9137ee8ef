"""What the tests of references share."""

from functools import partial

import torch

import opgauge

X = {"x": "values[n, h]"}
NORM = {**X, "weight": "weights[h]"}
CLASSES = {"logits": "logits[n, v]", "labels": "labels[n] of v or -100"}
LOGITS = {"x": "logits[n, v]"}
quick = partial(opgauge.check, cases="inputs")


def rms_norm(x, weight):
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-6) * weight).to(x.dtype)


def failing(results):
    rows = results.frame[results.frame["fails"]]
    return set(rows["quantity"])


def causes(results):
    return " | ".join(finding.cause for finding in results.findings if finding.fails)
