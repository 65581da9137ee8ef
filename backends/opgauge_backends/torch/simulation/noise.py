"""One rounding, simulated: uniform noise of half an epsilon either way.

It is a hash of the number, with a fresh key each time. So equal numbers err alike, as they do when
they are really rounded, and their errors add up in a sum.
"""

import random
from typing import Any

import torch

_HASHES = 2.0**64
_NUDGE = 1e-100
"""Enough to leave a kink at 0, and too little to show in any result of 32 bits."""
_ONE = torch.ones((), dtype=torch.float64)


class Noise:
    def __init__(self) -> None:
        self.random, self.gain = random.Random(0), 1.0

    def start(self, seed: int, gain: float) -> None:
        self.random, self.gain = random.Random(seed), gain

    def _hashed(self, numbers: Any) -> Any:
        """Uniform over the whole of int64."""
        return numbers.view(torch.int64) * (self.random.getrandbits(63) | 1)

    def rounded(self, numbers: Any, eps: float, underflow: float = 0.0) -> Any:
        """`underflow` is the most that a small number loses besides, and is 0 if none is small."""
        hashed = self._hashed(numbers)
        noisy = torch.add(_ONE, hashed, alpha=eps * self.gain / _HASHES).mul_(numbers)
        if underflow:
            noisy.addcmul_(numbers.clamp(-underflow, underflow), hashed, value=2 / _HASHES)
        return noisy

    def summed(self, numbers: Any, spread: Any, eps: float) -> Any:
        """A sum that cancels to 0 has an error too, so the spread is hashed with it."""
        hashed = self._hashed(numbers + spread)
        return torch.addcmul(numbers, spread, hashed, value=eps * self.gain / _HASHES)

    def of_input(self, numbers: Any, eps: float, breaks_ties: bool) -> Any:
        if not breaks_ties:
            return self.rounded(numbers, eps)
        key = self.random.getrandbits(63) | 1
        positions = torch.arange(1, 1 + numbers.numel(), device=numbers.device).view(numbers.shape)
        hashed = positions.mul_(positions * key).mul_(key)
        return torch.add(_ONE, hashed, alpha=eps * self.gain / _HASHES).mul_(numbers)


class Input:
    """A 1 or a -1 takes no noise, as it may be a label or a certainty."""

    def __init__(self, numbers: Any) -> None:
        self.numbers, self._ones, self._zeros = numbers, None, None
        if numbers.is_floating_point():
            self._ones = (numbers.abs() == 1).nonzero(as_tuple=True) if numbers.dim() else None
            self._zeros = (numbers == 0).nonzero(as_tuple=True) if (numbers < 0).any() else None

    def noisy(self, noise: Noise, eps: float, breaks_ties: bool) -> Any:
        """With ties broken, equal numbers part, and a 0 among both signs takes a side."""
        if not self.numbers.is_floating_point():
            return self.numbers
        noisy = noise.of_input(self.numbers, eps, breaks_ties)
        if self._ones:
            noisy[self._ones] = self.numbers[self._ones]
        if self._zeros and breaks_ties and self.numbers.dim():
            sides = noise.of_input(torch.ones_like(noisy[self._zeros]), 1, True) - 1
            noisy[self._zeros] = sides * _NUDGE
        return noisy
