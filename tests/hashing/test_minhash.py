import random

import numpy as np
import pytest
from datasketch import MinHash, MinHashLSH

import minespark
from tests.corpora import prose, words


def theirs(text, count, seed=1):
    signature = MinHash(count, seed, hashfunc=lambda shingle: shingle & 0xFFFFFFFF)
    signature.update_batch(minespark.shingles(text))
    return signature


@pytest.mark.parametrize("length", [0, 4, 5, 6, 20, 21, 500, 9000])
@pytest.mark.parametrize(("bands", "rows", "seed"), [(14, 8, 1), (14, 5, 7), (1, 1, 0)])
def test_signatures_are_bit_identical_to_datasketch(length, bands, rows, seed):
    text = prose(length, length)
    (ours,) = minespark.minhashes([text], bands=bands, rows=rows, seed=seed)
    assert ours.hashvalues.tolist() == theirs(text, bands * rows, seed).hashvalues.tolist()


def test_signatures_can_be_served_from_minhash_lsh():
    texts = [prose(seed) for seed in range(50)]
    index = MinHashLSH(num_perm=70, params=(14, 5))
    for key, signature in enumerate(minespark.minhashes(texts)):
        index.insert(key, signature)
    assert index.query(theirs(texts[17] + " and more", 70)) == [17]


@pytest.mark.parametrize(("shared", "own"), [(80, 10), (50, 25), (20, 40)])
def test_the_error_is_that_of_the_binomial(shared, own):
    rng, similarity, count = random.Random(0), shared / 100, 128
    estimates = []
    for _ in range(1000):
        common = words(rng, shared)
        pair = [" ".join(common + words(rng, own)) for _ in range(2)]
        a, b = minespark.minhashes(pair, ngram=1, bands=count, rows=1)
        estimates.append(a.jaccard(b))
    error = np.sqrt(similarity * (1 - similarity) / count)
    assert np.mean(estimates) == pytest.approx(similarity, abs=4 * error / np.sqrt(1000))
    assert np.std(estimates) == pytest.approx(error, rel=0.1)
