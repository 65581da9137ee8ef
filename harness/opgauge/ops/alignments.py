"""The forward-backward recursion of CTC, over every alignment of each sequence's labels."""

import numpy as np

from opgauge.core.arrays import Array
from opgauge.ops.wide import finite, like, total


def aligned(
    log_probs: Array, labels: Array, frames: Array, lengths: Array, blank: int
) -> tuple[Array, Array]:
    """Each sequence's log-likelihood, and the posterior of each class at each frame.

    It takes (T, N, C) log-probabilities and (N, S) labels. The posterior is 0 in the padding, and
    NaN for a sequence that has no alignment.
    """
    states = np.full((len(labels), 2 * labels.shape[1] + 1), blank)
    states[:, 1::2] = labels
    emissions = _emissions(log_probs[: frames.max()], states, frames, 2 * lengths)
    before, shifts = _arrivals(emissions, states)
    after = _arrivals(emissions[::-1, :, ::-1], states[:, ::-1])[0][::-1, :, ::-1]
    sequences = np.arange(len(states))
    log_likelihood = total(shifts, 0)[0] + before[-1, sequences, 2 * lengths]

    through = (before + emissions + after)[1:-1]
    odds = np.exp(through - through.max(-1, keepdims=True))
    shares = odds / total(odds, -1)
    shares = np.where((np.arange(len(shares))[:, None] < frames)[..., None], shares, 0)
    posterior = like(log_probs, np.zeros(log_probs.shape))
    for state, classes in enumerate(states.T):
        posterior[: len(shares), sequences, classes] += shares[..., state]
    return log_likelihood, posterior


def _emissions(log_probs: Array, states: Array, frames: Array, last: Array) -> Array:
    """Each state's log-probability at each frame, with one more frame at either end.

    Outside its own frames a path can only wait in its first or its last blank. So sequences of any
    lengths share one recursion, which is the same in both directions.
    """
    state = np.arange(states.shape[1])
    own = np.where(state <= last[:, None], np.take_along_axis(log_probs, states[None], -1), -np.inf)
    start, end = (
        like(log_probs, np.where(state == blank[:, None], 0, -np.inf)) for blank in (0 * last, last)
    )
    is_used = np.arange(len(log_probs))[:, None] < frames
    return np.concatenate([start[None], np.where(is_used[..., None], own, end), end[None]])


def _arrivals(emissions: Array, states: Array) -> tuple[Array, Array]:
    """The log-mass of the paths that reach each state, less a shift that each frame adds to.

    The shifts keep it near 0, so that a long sequence loses no digits to its own size.
    """
    # A path may skip a blank, unless that stands between two equal labels.
    skips = like(emissions, np.where(states[:, 2:] != states[:, :-2], 0, -np.inf))
    arrivals = like(emissions, np.zeros(emissions.shape))
    shifts = arrivals[..., 0].copy()
    for frame in range(1, len(emissions)):
        leaving = arrivals[frame - 1] + emissions[frame - 1]
        shifts[frame] = finite(leaving.max(-1))
        leaving -= shifts[frame, :, None]
        arriving = arrivals[frame]
        arriving[:, 0] = leaving[:, 0]
        arriving[:, 1:] = np.logaddexp(leaving[:, 1:], leaving[:, :-1])
        arriving[:, 2:] = np.logaddexp(arriving[:, 2:], leaving[:, :-2] + skips)
    return arrivals, shifts
