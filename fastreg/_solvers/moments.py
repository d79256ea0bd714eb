"""The weight, means and centred cross-products of [X Y]. Those of two sets of rows merge exactly."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._data.arrays import Array

EPS = float(np.finfo(float).eps)
SMALLEST_SQUARES = 1e-280


class Moments(NamedTuple):
    """The vectors cover the columns of X, then those of Y."""

    weight: float
    mean: Array
    mean_error: Array  # the true mean is mean + mean_error
    squares: Array
    xy: Array  # (p, targets)
    xx: Array | None  # (p, p), when it was asked for

    @property
    def x_mean(self) -> Array:
        return self.mean[: len(self.xy)]

    @property
    def y_mean(self) -> Array:
        return self.mean[len(self.xy) :]

    @property
    def x_squares(self) -> Array:
        return self.squares[: len(self.xy)]

    @property
    def y_squares(self) -> Array:
        return self.squares[len(self.xy) :]

    @property
    def gram(self) -> Array:
        assert self.xx is not None
        return self.xx

    def centred_targets(self, Y: Array) -> Array:
        centred = Y - self.y_mean
        centred -= self.mean_error[len(self.xy) :]
        return centred

    def intercepts(self, coef: Array) -> Array:
        """For coefficients of shape (p, targets), or (p, alphas) with one target."""
        p = len(coef)
        if coef.size < 4096:
            return self.mean[p:] - self.mean[:p].dot(coef)
        return self.mean[p:] - np.einsum("j,jk->k", self.mean[:p], coef)  # BLAS would wake its threads

    def plus_outer(self, vector: Array, factor: float, more: Array | None = None) -> Moments:
        """Adds factor * vector vector' to the cross-products, and `more` to those of X."""
        p, scaled = len(self.xy), factor * vector
        xx = None
        if self.xx is not None:
            xx = np.einsum("i,j->ij", scaled[:p], vector[:p])
            xx += self.xx  # a fresh matrix costs more than the sum
            if more is not None:
                xx += more
        xy = self.xy + np.outer(scaled[:p], vector[p:])
        return self._replace(squares=self.squares + scaled * vector, xy=xy, xx=xx)

    def about_origin(self) -> Moments:
        """Uncentred, for a model with no intercept."""
        zeros = np.zeros_like(self.mean)
        return self.plus_outer(self.mean, self.weight)._replace(mean=zeros, mean_error=zeros)

    def distance_to(self, other: Moments) -> Array:
        return (other.mean - self.mean) + (other.mean_error - self.mean_error)

    def merge(self, other: Moments) -> Moments:
        if not self.weight or not other.weight:
            return self if self.weight else other
        if other.weight > self.weight:
            return other.merge(self)
        weight, distance = self.weight + other.weight, self.distance_to(other)
        mean, error = exact_sum(self.mean, self.mean_error + distance * (other.weight / weight))
        both = Moments(weight, mean, error, self.squares + other.squares, self.xy + other.xy, self.xx)
        return both.plus_outer(distance, self.weight * (other.weight / weight), other.xx)

    def variation(self) -> Array:
        """The sums of squares, less what one unit in the last place of each value would give."""
        variation = self.mean * self.mean
        variation *= -EPS * EPS * self.weight
        variation += self.squares
        return variation

    def constant(self) -> Array:
        return self.variation() <= SMALLEST_SQUARES

    def without_rounding(self) -> Moments:
        """Makes exactly constant the columns that vary by rounding alone."""
        p, flat = len(self.xy), self.constant()
        if self.xx is None and not flat[p:].any():  # the empty columns of a sparse X are so already
            flat[:p] &= (self.x_squares != 0) | (self.xy != 0).any(axis=1)
        if not flat.any():
            return self
        squares, xy, xx = self.squares.copy(), self.xy.copy(), None if self.xx is None else self.xx.copy()
        squares[flat] = xy[flat[:p]] = xy[:, flat[p:]] = 0
        if xx is not None:
            xx[flat[:p]] = xx[:, flat[:p]] = 0
        return self._replace(squares=squares, xy=xy, xx=xx)


def exact_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """a + b rounded, and the rounding error (Knuth's two-sum)."""
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def from_shifted_sums(
    weight: float, shift: Array, sums: Array, squares: Array, xy: Array, xx: Array | None
) -> Moments:
    """Centres sums that were taken about `shift`."""
    offset = sums / weight
    return Moments(weight, *exact_sum(shift, offset), squares, xy, xx).plus_outer(offset, -weight)


def no_rows(p: int, targets: int) -> Moments:
    zeros = np.zeros(p + targets)
    return Moments(0.0, zeros, zeros, zeros, np.zeros((p, targets)), None)
