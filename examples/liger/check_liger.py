"""Checks Liger's Triton kernels against plain torch. It needs no GPU.

pip install --no-deps triton liger-kernel
TRITON_INTERPRET=1 python check_liger.py [NAME...]
"""

import os
import sys

import torch
import torch.nn.functional as F
from liger_kernel.transformers import functional as liger

import opgauge


def cross_entropy(logits, labels):
    return F.cross_entropy(logits.float(), labels)


def linear_cross_entropy(hidden, weight, labels):
    return cross_entropy(hidden @ weight.T, labels)


def kl_div(log_q, p):
    return F.kl_div(log_q.float(), p.float(), reduction="batchmean")


def softmax(logits):
    return logits.softmax(-1)


def swiglu(gate, up):
    return F.silu(gate) * up


LOGITS, LABELS = {"logits": "logits[n, v]"}, {"labels": "labels[n] of v or -100"}
CHECKS = {
    cross_entropy: (liger.liger_cross_entropy, {"inputs": LOGITS | LABELS, "in_place": True}),
    linear_cross_entropy: (
        liger.liger_fused_linear_cross_entropy,
        {"inputs": {"hidden": "values[n, h]", "weight": "weights[v, h]"} | LABELS},
    ),
    kl_div: (
        lambda log_q, p: liger.liger_kl_div(log_q, p, reduction="batchmean"),
        {"inputs": {"log_q": "log_probabilities[n, v]", "p": "distribution[n, v]"}},
    ),
    softmax: (liger.liger_softmax, {"inputs": LOGITS}),
    swiglu: (
        liger.liger_swiglu,
        {
            "inputs": {"gate": "values[n, h]", "up": "values[n, h]"},
            "in_place": ["gate", "up"],
            "max_size": 65_536,  # it refuses wider rows
        },
    ),
}
if os.environ.get("TRITON_INTERPRET") == "1":  # it is slow for each row, and wrong in bfloat16
    WHERE = {"sizes": {"n": [8]}, "dtypes": [torch.float16, torch.float32]}
else:
    WHERE = {"device": "cuda"}

for reference, (kernel, options) in CHECKS.items():
    if reference.__name__ in sys.argv[1:] or not sys.argv[1:]:
        print(f"== {reference.__name__}\n{opgauge.check(kernel, reference, **options, **WHERE)}\n")
