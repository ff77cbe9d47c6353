"""Slow, obvious versions of the text rule and of dedup, which share no code with the package."""

import unicodedata
from collections import Counter, defaultdict

import numpy as np
import pydivsufsort
import regex

from tests.reference_operators import MARK, UNSPACED, attach_operators, find_tokens

TOKEN = regex.compile(rf"(?V1)[{UNSPACED}\p{{S}}]{MARK}*|[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}]+")


def folded(text):
    text = regex.sub(r"\p{Cf}", "", regex.sub(r"[\u200b\p{Cc}]", " ", text))
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", text).casefold())


def tokens(text, version=2):
    text = folded(text)
    return find_tokens(text, TOKEN) if version == 2 else TOKEN.findall(text)


def shingles(text, ngram=5):
    """A text's word n-grams; or, if it has none, the text itself up to case and spacing."""
    words = tokens(text or "")
    grams = {" ".join(words[i : i + ngram]) for i in range(len(words) - ngram + 1)}
    literal = tuple(folded(text or "").split())
    return grams or ({literal} if literal else set())


def jaccard(a, b):
    return len(a & b) / len(a | b)


def similar_earlier(items, index, sets, threshold):
    """The indexed sets that reach the threshold with `items`, found by counting every overlap."""
    overlaps = Counter(other for item in items for other in index.get(item, ()))
    return [o for o, n in overlaps.items() if n / (len(items) + len(sets[o]) - n) >= threshold]


def brute_force(sets, threshold=0.8):
    """Each removed position, with the earliest kept one that reaches the threshold."""
    index, removed = defaultdict(list), {}
    for position, items in enumerate(sets):
        if matches := similar_earlier(items, index, sets, threshold):
            removed[position] = min(matches)
        else:
            for item in items:
                index[item].append(position)
    return removed


def missed(sets, removed, threshold=0.8):
    """The kept positions that reach the threshold with an earlier kept one."""
    kept = [set() if position in removed else items for position, items in enumerate(sets)]
    return set(brute_force(kept, threshold))


def words(text):
    """The tokens of jobs that count words: symbols only separate them."""
    return TOKEN.findall(regex.sub(r"\p{S}", " ", folded(text or "")))


def find_passage_words(text):
    """The same words, each with the symbols and operators that follow it."""
    return attach_operators(folded(text or ""), TOKEN)


def repeated_words(texts, least):
    """For each text, which words lie in a repeat of an earlier passage, by a suffix array."""
    numbers, stream = {}, []
    for position, text in enumerate(texts):
        terms = find_passage_words(text)
        stream += [len(texts) + numbers.setdefault(term, len(numbers)) for term in terms]
        stream.append(position)  # unlike all else, so that no repeat crosses it
    stream = np.array(stream, np.uint32)
    suffixes = pydivsufsort.divsufsort(stream)
    shares = np.append(False, pydivsufsort.kasai(stream, suffixes)[:-1] >= least)
    groups = np.cumsum(~shares) - 1
    later = suffixes[suffixes > np.minimum.reduceat(suffixes, np.flatnonzero(~shares))[groups]]
    edges = np.zeros(len(stream) + least, int)
    np.add.at(edges, later, 1)
    np.add.at(edges, later + least, -1)
    marks = np.cumsum(edges)[: len(stream)] > 0
    return [part[:-1] for part in np.split(marks, np.flatnonzero(stream < len(texts))[:-1] + 1)]


def greedy_cosine(vectors, threshold):
    """Each removed position, with the earliest kept one that reaches the threshold."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    units = vectors / np.where(lengths, lengths, 1).astype(float)
    kept, removed = np.zeros(len(units), bool), {}
    for position, cosines in enumerate(units @ units.T):
        if len(matches := np.flatnonzero(kept & (cosines >= threshold))):
            removed[position] = int(matches[0])
        else:
            kept[position] = True
    return removed


def plain_greedy(value, count, k):
    """Look at every candidate for every pick. The first of equals wins."""
    chosen = []
    for _ in range(k):
        best = max(range(count), key=lambda candidate: value([*chosen, candidate]))
        if value([*chosen, best]) <= value(chosen):
            break
        chosen.append(best)
    return chosen
