"""Finds results that are cut towards zero. The error is under an ulp, so few budgets see it."""

import numpy as np

from opgauge.core.arrays import Array
from opgauge.judge.measurement import Measurement

_NEARLY_ALWAYS = 0.95
_FEWEST = 64
"""Distinct exact answers. A sound result is the truncated one about half of the time at most."""
_MARGIN = 1 / 32
"""Of an ulp. Nearer than this to a number of the dtype, float32's own errors pick the side."""
_STRAYS = 0.005
_NONE = np.empty(0, np.intp)


def truncated(measured: Measurement) -> Array:
    """The positions that are truncated where rounding would differ, if the whole result is."""
    if measured.truth.format.bits > 16 or measured.size < _FEWEST:
        return _NONE
    exact, got = np.abs(measured.truth.value), np.abs(measured.got)
    if np.count_nonzero(got < exact) <= 2 * np.count_nonzero(got > exact):
        return _NONE

    positions, ulp, in_ulps, is_cut = _in_ulps(measured, exact, True)
    fraction = in_ulps % 1
    is_clear = np.abs(fraction - 0.5) < 0.5 - _MARGIN
    if not is_clear.any():
        return _NONE
    # Within one binade, a rounded addend such as log Σ can shift every result by half an ulp.
    binades, counts = np.unique(ulp[is_clear], return_counts=True)
    is_clear &= ulp != binades[counts.argmax()]
    rounds_up, rounds_down = is_clear & (fraction > 0.5), is_clear & (fraction < 0.5)
    for side in (rounds_up, rounds_down):
        if not side.any() or is_cut[side].mean() < _NEARLY_ALWAYS:
            return _NONE
    if np.unique(exact[positions[rounds_up]]).size < _FEWEST:
        return _NONE
    if _is_one_factor(in_ulps[is_clear & is_cut]):
        return _NONE
    return cut_short(measured)


def cut_short(measured: Measurement) -> Array:
    """The positions that are truncated where rounding would differ."""
    format = measured.truth.format
    if format.bits > 16:
        return _NONE
    exact = np.abs(measured.truth.value)
    is_short = exact - np.abs(measured.got) >= exact * (format.eps / 4)  # half an ulp is no less
    positions, _, in_ulps, is_cut = _in_ulps(measured, exact, is_short)
    return positions[is_cut & (in_ulps - np.floor(in_ulps) >= 0.5)]


def _in_ulps(
    measured: Measurement, exact: Array, among: Array | bool
) -> tuple[Array, Array, Array, Array]:
    """The ordinary positions, and for each its ulp, its size in ulps, and whether it is cut."""
    truth, format = measured.truth, measured.truth.format
    is_ordinary = (exact >= format.smallest_normal) & (exact <= format.max) & among
    if truth.judged is not None:
        is_ordinary &= truth.judged
    if truth.kink:
        is_ordinary &= ~truth.kink.where
    positions = np.flatnonzero(is_ordinary)
    ulp = format.ulp(exact[positions])
    in_ulps = exact[positions] / ulp
    is_cut = measured.got[positions] == np.copysign(np.floor(in_ulps) * ulp, truth.value[positions])
    return positions, ulp, in_ulps, is_cut


def _is_one_factor(in_ulps: Array) -> bool:
    """Whether rounding to nearest, after a constant that was rounded down, would cut these too."""
    least, most = ((np.floor(in_ulps) + half) / in_ulps for half in (-0.5, 0.5))
    return bool(np.quantile(least, 1 - _STRAYS) <= np.quantile(most, _STRAYS))
