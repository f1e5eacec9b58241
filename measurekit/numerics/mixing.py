"""How well Markov chains have mixed. Draws come by chain, step and coordinate."""

import numpy as np
from scipy import special

from measurekit.numerics.quadrature.panels import Floats


def _split_scores(draws: Floats) -> Floats:
    """Each chain as two, in normal scores of ranks, so that drift shows and heavy tails do no harm."""
    half = draws.shape[1] // 2
    draws = np.concatenate([draws[:, :half], draws[:, half : 2 * half]])
    ranks = draws.reshape(-1, draws.shape[2]).argsort(axis=0).argsort(axis=0)
    return special.ndtri((ranks + 0.5) / len(ranks)).reshape(draws.shape)


def r_hats(draws: Floats) -> Floats:
    """The larger of the split R-hats of each coordinate and of its distance from its median."""
    scores = _split_scores(draws)
    ratios = [each.var(axis=(0, 1)) / each.var(axis=1).mean(axis=0) for each in (scores, np.abs(scores))]
    return np.sqrt(np.maximum(*ratios))


def effective_sizes(draws: Floats) -> Floats:
    """By Geyer's initial monotone sequence, and never more than the number of draws."""
    scores = _split_scores(draws)
    chains, length, _ = scores.shape
    spectrum = np.fft.rfft(scores - scores.mean(axis=1, keepdims=True), 2 * length, axis=1)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2, axis=1)[:, : length // 2 * 2].mean(axis=0) / length
    correlations = 1 - (covariances[0] - covariances) / scores.var(axis=(0, 1))
    pairs = np.minimum.accumulate(correlations[::2] + correlations[1::2], axis=0)
    return chains * length / np.maximum(2 * np.maximum(pairs, 0).sum(axis=0) - 1, 1.0)
