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
        self.start(0, 1.0)

    def start(self, seed: int, gain: float, shuffles: bool = False) -> None:
        """If it `shuffles`, numbers that underflow lose their order, as they do when all are 0."""
        self.random, self.gain, self._shuffles = random.Random(seed), gain, shuffles

    def _hashed(self, integers: Any) -> Any:
        """Uniform from -2⁶³ to 2⁶³. Fresh memory is what takes time, so it is all one buffer."""
        hashed = integers.view(torch.int64) * (self.random.getrandbits(63) | 1)
        return hashed.view(torch.float64).copy_(hashed)

    def _times(self, numbers: Any, hashed: Any, eps: float) -> Any:
        """As a product, which leaves an infinity as it is."""
        return torch.add(_ONE, hashed, alpha=eps * self.gain / _HASHES, out=hashed).mul_(numbers)

    def rounded(self, numbers: Any, eps: float, underflow: float = 0.0) -> Any:
        """`underflow` is the most that a small number loses besides, and is 0 if none is small."""
        hashed = self._hashed(numbers)
        if not underflow:
            return self._times(numbers, hashed, eps)
        most = (
            numbers.sign() * underflow if self._shuffles else numbers.clamp(-underflow, underflow)
        )
        lost = most.mul_(hashed)
        return self._times(numbers, hashed, eps).add_(lost, alpha=2 / _HASHES)

    def summed(self, numbers: Any, spread: Any, eps: float) -> Any:
        """The spread is what is hashed, since a sum that cancels to 0 has an error too."""
        hashed = self._hashed(spread)
        return torch.addcmul(numbers, spread, hashed, value=eps * self.gain / _HASHES, out=hashed)

    def of_input(self, numbers: Any, eps: float, breaks_ties: bool) -> Any:
        if not breaks_ties:
            return self.rounded(numbers, eps)
        start = self.random.getrandbits(30)
        positions = torch.arange(start, start + numbers.numel(), device=numbers.device)
        return self._times(numbers, self._hashed(positions.square_().view(numbers.shape)), eps)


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
