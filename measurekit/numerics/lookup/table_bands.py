"""The coordinate of a table: a signed offset from an anchor, cut into bands by its sign and exponent.

Bands double in width away from the anchor, which suits both a singular end and a heavy tail.
"""

from dataclasses import dataclass

import numpy as np

# A band's key is the top twelve bits of its offsets.
KEYS = 1 << 12
_SIGN = 1 << 11
_BIAS = 1023

# Between these, scaling an offset to cells neither overflows nor rounds.
_LEAST_OFFSET, _GREATEST_OFFSET = 1e-290, 1e290


def raw_keys(offsets: np.ndarray) -> np.ndarray:
    """The sign and exponent of each offset."""
    return (offsets.view(np.uint64) >> np.uint64(52)).view(np.int64)


@dataclass(frozen=True)
class Bands:
    """Positive offsets count from `below`, negative ones from `above`.

    With two anchors a point counts from the nearer. Exponents up to `core` make one band that starts at 0.
    """

    below: float
    above: float
    core: int = 0

    def offsets(self, x: np.ndarray) -> np.ndarray:
        """A new array. Points outside two anchors get the offset 0, which no table holds."""
        if self.below == self.above:
            return x - self.below
        width = self.above - self.below
        anchors = (x > self.below + width / 2).astype(float)
        anchors *= width
        if self.below:
            anchors += self.below
        return np.subtract(x.clip(self.below, self.above), anchors, out=anchors)

    def anchors(self, keys: np.ndarray) -> np.ndarray:
        return np.where(keys & _SIGN, self.above, self.below)

    def merged(self, keys: np.ndarray) -> np.ndarray:
        """The band of each raw key."""
        return np.maximum(keys, (keys & _SIGN) + self.core)

    def extents(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each band's start, in units of its width, and its width, which has the sign of its offsets."""
        exponents = keys & (_SIGN - 1)
        is_core = exponents == self.core
        widths = np.ldexp(np.where(keys & _SIGN, -1.0, 1.0), (exponents - _BIAS + is_core).astype(np.intc))
        return np.where(is_core, 0.0, 1.0), widths

    def places(self, x: np.ndarray) -> np.ndarray:
        """The key plus the fraction of the way through the band, sorted, for points that a table can hold."""
        offsets = self.offsets(x)
        sizes = np.abs(offsets)
        offsets = offsets[(sizes < _GREATEST_OFFSET) & ((sizes > _LEAST_OFFSET) | (self.core > 0))]
        keys = self.merged(raw_keys(offsets))
        starts, widths = self.extents(keys)
        return np.sort(keys + np.minimum(offsets / widths - starts, 1 - 2.0**-30))


def choose_bands(seen: np.ndarray, lo: float, hi: float) -> Bands:
    """Anchor at the ends that the sorted points `seen` come near, and at their centre if there is none."""
    least, lower, median, upper, greatest = seen[
        (np.array([0, 0.25, 0.5, 0.75, 1]) * (seen.size - 1)).astype(int)
    ]
    spread = upper - lower or greatest - least or min(abs(median) or 1.0, median - lo, hi - median) / 1024
    near_lo, near_hi = least - lo < spread, hi - greatest < spread
    if near_lo and near_hi and np.isfinite(hi - lo):
        # `offsets` reaches the upper anchor by this sum, which may round.
        return Bands(lo, lo + (hi - lo))
    if near_lo or near_hi:
        end = lo if near_lo else hi
        return Bands(end, end)
    exponent = int(np.log2(np.clip(spread / 4, _LEAST_OFFSET, _GREATEST_OFFSET)) // 1)
    # A round centre makes most offsets exact.
    centre = median - np.fmod(median, 2.0**exponent)
    return Bands(centre, centre, core=exponent - 1 + _BIAS)
