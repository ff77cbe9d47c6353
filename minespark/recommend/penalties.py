"""The penalties on factors: the user's, or ones chosen from the data."""

from minespark.recommend.least_squares import Problem
from minespark.recommend.matrix import Stats
from minespark.recommend.options import FactorOptions

# The default penalties on standardised ratings, and for each rating, if all of them were noise.
EXPLICIT_PENALTIES = 18.0, 0.04
USUAL_NOISE, LEAST_NOISE = 0.7, 0.02


def chooses_penalty(options: FactorOptions) -> bool:
    return options.regularization is None and options.regularization_per_rating is None


def problem_of(options: FactorOptions, stats: Stats, noise: float = USUAL_NOISE) -> Problem:
    """`noise` is the error on the training ratings, as a share of their standard deviation."""
    if not chooses_penalty(options):  # factors of standardised ratings are smaller by a root
        unit = 1 if options.implicit else stats.scale
        given = options.regularization, options.regularization_per_rating
        penalties = [(value or 0) / unit for value in given]
    elif options.implicit:
        # A penalty removes the directions with a smaller singular value. Popularity alone gives
        # the confidences one of about `top`, and chance gives ones that grow as its root.
        top = (1 + stats.mean) * stats.crowding
        penalties = [min(2.2 * top**0.5, 0.15 * top), 0]
    else:
        most, per_rating = EXPLICIT_PENALTIES  # in a small matrix, chance has less room
        penalties = [noise * min(most, 1.4 * stats.crowding**0.5), noise * per_rating]
    return Problem(options.implicit, options.rank, stats.mean, stats.scale, *map(float, penalties))
