"""What `opgauge.capture` adds to a training step: python benchmarks/capture.py

Each round times steps without a capture and steps within one, in turn first, and gives one ratio.
The first step within a capture, which copies the tensors, is timed apart, with the writing.
"""

import io
import statistics
import tempfile
import time
from contextlib import redirect_stderr

import torch
from torch import nn

import opgauge

ROUNDS, STEPS = 15, 5


def language_model(width, vocabulary, batch, length):
    layer = nn.TransformerEncoderLayer(width, 4, 4 * width, activation="gelu", batch_first=True)
    model = nn.Sequential(
        nn.Embedding(vocabulary, width),
        nn.TransformerEncoder(layer, 4),
        nn.Linear(width, vocabulary),
    )
    tokens = torch.randint(vocabulary, (batch, length))
    optimizer = torch.optim.AdamW(model.parameters())

    def step():
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
        optimizer.step()

    return step


def seconds(step):
    """Of this process's CPU, so that other work on the machine counts for less."""
    start = time.process_time()
    for _ in range(STEPS):
        step()
    return (time.process_time() - start) / STEPS


def captured_seconds(step):
    """Of a later step, and what the capture takes once, beyond its steps."""
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
        start = time.process_time()
        with opgauge.capture(folder):
            step()
            later = seconds(step)
        return later, time.process_time() - start - (STEPS + 1) * later


def compare(name, step):
    captured_seconds(step)  # imports, and the optimizer's state
    plain, ratios, once = [], [], []
    for round in range(ROUNDS):
        before = None if round % 2 else seconds(step)
        later, fixed = captured_seconds(step)
        plain.append(before or seconds(step))
        ratios.append(later / plain[-1])
        once.append(fixed)
    low, middle, high = statistics.quantiles(ratios)
    print(
        f"{name}: a step takes {1000 * statistics.median(plain):.1f} ms, and {middle:.2f}× that "
        f"in a capture (quartiles {low:.2f} to {high:.2f}), "
        f"plus {statistics.median(once):.2f} s once"
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    compare("width 256, 4 × 128 tokens of 8,192", language_model(256, 8192, 4, 128))
    compare("width 16, 2 × 8 tokens of 100", language_model(16, 100, 2, 8))
