"""CTC in mpmath, on plain probabilities. It shares nothing with the exact definition."""

from collections import defaultdict

import mpmath
import numpy as np
from mpmath import mpf


def likelihood(probabilities, labels, blank):
    """It keeps the mass of the paths by how many labels they have spelt, and their last class."""
    masses = {(0, blank): mpf(1)}
    for frame in probabilities:
        following = defaultdict(mpf)
        for (spelt, last), mass in masses.items():
            following[spelt, blank] += mass * frame[blank]
            if last != blank:
                following[spelt, last] += mass * frame[last]
            if spelt < len(labels) and labels[spelt] != last:
                following[spelt + 1, labels[spelt]] += mass * frame[labels[spelt]]
        masses = following
    return mpmath.fsum(mass for (spelt, _), mass in masses.items() if spelt == len(labels))


def _sequences(log_probs, targets, input_lengths, target_lengths):
    """The frames and the labels of each."""
    lengths = np.ravel(target_lengths)
    batch = log_probs.reshape(len(log_probs), len(lengths), -1)
    rows = targets if targets.ndim == 2 else np.split(targets, np.cumsum(lengths))
    for n, (frames, length) in enumerate(zip(np.ravel(input_lengths), lengths, strict=True)):
        yield batch[:frames, n], rows[n][:length].tolist()


def _loss(frames, labels, blank, zero_infinity, convention):
    probabilities = [[mpmath.exp(x) for x in frame] for frame in frames]
    if convention == "logits":
        sums = map(mpmath.fsum, probabilities)
        probabilities = [[p / by for p in row] for row, by in zip(probabilities, sums, strict=True)]
    loss = -mpmath.log(likelihood(probabilities, labels, blank))
    return mpf(0) if zero_infinity and loss == mpmath.inf else loss


def _weights(target_lengths, reduction):
    lengths = np.ravel(target_lengths).tolist()
    return [mpf(1) / (len(lengths) * max(n, 1) if reduction == "mean" else 1) for n in lengths]


def ctc_loss(
    log_probs,
    targets,
    input_lengths,
    target_lengths,
    blank=0,
    reduction="mean",
    zero_infinity=False,
    convention="",
):
    sequences = _sequences(log_probs, targets, input_lengths, target_lengths)
    losses = [_loss(*sequence, blank, zero_infinity, convention) for sequence in sequences]
    if reduction == "none":
        return np.array(losses, object).reshape(log_probs.shape[1:-1])
    return mpmath.fdot(losses, _weights(target_lengths, reduction))


def ctc_slope(
    tensors, element, upstream, blank=0, reduction="mean", zero_infinity=False, convention=""
):
    """One element of the gradient, by a difference. Only its own sequence is evaluated."""
    log_probs, lengths = tensors["log_probs"], tensors["target_lengths"]
    t, n, c = np.unravel_index(element, (len(log_probs), lengths.size, log_probs.shape[-1]))
    frames, labels = list(_sequences(**tensors))[n]
    if t >= len(frames):
        return mpf(0)
    step, moved = mpf(2) ** -80, frames.copy()
    moved[t, c] += step
    before, after = (_loss(x, labels, blank, False, convention) for x in (frames, moved))
    if before == mpmath.inf:
        return mpf(0) if zero_infinity else mpmath.nan
    slope = (after - before) / step
    if convention == "softmax-gradient":
        slope += mpmath.exp(frames[t, c])
    given = np.ravel(upstream)[n if reduction == "none" else 0]
    return slope * _weights(lengths, reduction)[n] * mpf(float(given))


def precise_tensors(tensors):
    log_probs = np.frompyfunc(mpf, 1, 1)(tensors["log_probs"].astype(np.float64))
    return {**tensors, "log_probs": log_probs}


def ctc_number(trial, row):
    """The element of the value or of the gradient that a row names, under the row's convention."""
    tensors, params = precise_tensors(trial.tensors), trial.case.params
    if row.quantity == "value":
        return float(
            np.ravel(ctc_loss(**tensors, **params, convention=row.convention))[row.element]
        )
    upstream = trial.upstreams[row.upstream]["value"]
    return float(ctc_slope(tensors, row.element, upstream, **params, convention=row.convention))
