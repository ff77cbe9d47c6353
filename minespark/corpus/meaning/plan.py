"""SemDeDup (Abbas and others, 2023), and D4's pruning of prototypes (Tirumala and others, 2023)."""

import math
from functools import partial

import numpy as np
import pyarrow as pa

from minespark.corpus.cleaning import Cleaner, Findings, Review
from minespark.corpus.copies import exact_copies, with_copies
from minespark.corpus.edits import Reason, name_edits, verdicts
from minespark.corpus.meaning.clusters import Clusters
from minespark.corpus.meaning.embedding import Encoder
from minespark.corpus.meaning.options import MOST_CLUSTERS, SemanticOptions
from minespark.corpus.meaning.reading import read_vectors, semantic_columns
from minespark.corpus.meaning.search import Members, similar_documents
from minespark.corpus.reading import Corpus
from minespark.corpus.survey import NO_SURVEY, report_section, survey_removals
from minespark.runtime.arrays import array, table
from minespark.runtime.checkpoints import Facts, Reached
from minespark.runtime.inputs import Inputs
from minespark.runtime.ordering import ordered
from minespark.runtime.stages import Run, Step
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task, unchanged

ALL_PAIRS_WORK = 5e10  # multiplications, about a second's, below which every pair is compared
SAMPLE_EACH, TRIALS, MOST_SAMPLE_VALUES = 24, 4000, 1 << 26


def cleaner(inputs: Inputs, options: SemanticOptions) -> Cleaner:
    columns = semantic_columns(inputs, options)
    encoder = Encoder.fetch(options.model) if options.model else None
    return Cleaner(options, columns, partial(find_paraphrases, encoder))


def find_paraphrases(encoder: Encoder | None, corpus: Corpus) -> Findings:
    """It resumes from the checkpoints "sketches", "embeddings" and "removals".

    Cost: a pass, and a shuffle of each vector for each cluster that it joins. The driver holds a
    sample of at most 256 MB.
    """
    run, options = corpus.run, corpus.options
    sketches, blank = read_vectors(corpus, encoder)

    def decide() -> Reached:
        copies = exact_copies(run, sketches)
        members = Members.without(run, sketches, copies)
        clusters = _for_search(members, options)
        found, metrics = similar_documents(members, clusters, options.threshold)
        decided = with_copies(found, Reason.SEMANTIC, copies, sketches)
        if options.prune:
            decided = _pruned(run, sketches, decided, options)
        edits, tallies = name_edits(decided, sketches)
        return [edits], {"tallies": tallies, "metrics": metrics}

    (edits,), facts = corpus.reach("removals", decide)
    tallies, names = facts["tallies"], ("exact", "semantic", "prototypical")
    record = {
        "counts": {"blank": blank, **{name: tallies[name] for name in names}},
        "metrics": facts["metrics"],
        "recipe": {name: getattr(options, name) for name in ("threshold", "recall", "model")},
    }
    return Findings(edits, tallies, record, partial(_review, options.threshold, edits))


def _fitted(members: Members, wanted: int, seed: int) -> tuple[np.ndarray, np.ndarray, int]:
    """A sample to fit, other vectors to try the fit on, and as many clusters as those can bear."""
    size = min(SAMPLE_EACH * wanted + TRIALS, max(2 * TRIALS, MOST_SAMPLE_VALUES // members.width))
    sample = members.sample(size, seed)
    held_out = min(TRIALS, len(sample) // 2)
    return sample[held_out:], sample[:held_out], max(1, min(wanted, len(sample) - held_out))


def _usual_count(members: Members) -> int:
    return min(2 * math.isqrt(members.count) + 1, MOST_CLUSTERS)


def _for_search(members: Members, options: SemanticOptions) -> Clusters | None:
    """None stands for one cluster of everything."""
    small = members.count**2 * members.width / 2 <= ALL_PAIRS_WORK and not options.clusters
    if small or options.recall == 1 or members.count < 8:
        return None
    sample, trials, wanted = _fitted(
        members, options.clusters or _usual_count(members), options.seed
    )
    while wanted > 1 and len(trials):
        fit = Clusters.fitted(sample[: 2 * SAMPLE_EACH * wanted], wanted, False, options.seed)
        if clusters := fit.for_recall(trials, options.threshold, options.recall):
            return clusters
        wanted //= 3  # at a low threshold, pairs meet only in large clusters
    return None


def _pruned(run: Run, sketches: Stored, decided: Step, options: SemanticOptions) -> Step:
    """Cluster the survivors anew, and add verdicts on those that are nearest to their centres."""
    earlier = decided.keep("join verdicts")
    members = Members.without(run, sketches, earlier)
    if not (doomed := int(options.prune * members.count)):
        return run.step(unchanged, earlier)
    sample, more, wanted = _fitted(members, options.clusters or _usual_count(members), options.seed)
    clusters = Clusters.fitted(np.concatenate([sample, more]), wanted, True, options.seed)
    scores = members.step(partial(_typicality, clusters)).save("score prototypes")
    order = [("score", "descending"), ("doc", "descending")]
    ranked = ordered(run, "prototypes", run.even(scores), order)
    first = run.step(partial(_before, doomed), ranked.numbered("rank"))
    return run.step(_both, earlier, first.exchange("prune", sketches.router("doc")))


def _typicality(clusters: Clusters, _: Task, rows: pa.Table) -> pa.Table:
    return table(doc=rows["doc"], score=clusters.ranked(array(rows, "vector"))[1][:, 0].copy())


def _before(rank: int, _: Task, ranked: pa.Table) -> pa.Table:
    docs = array(ranked, "doc")[array(ranked, "rank") < rank]
    return verdicts(docs, -1, np.nan, Reason.PROTOTYPICAL)


def _both(_: Task, *tables: pa.Table) -> pa.Table:
    return pa.concat_tables(tables)


def _review(threshold: float, edits: Stored, run: Run, report: bool) -> Review:
    removals = run.even(edits)
    survey = survey_removals(run, removals, threshold) if report else NO_SURVEY

    def conclude(texts: dict[int, bytes], _: Stored | None) -> Facts:
        texts = {row: text for row, text in texts.items() if text}
        return {"report": {"panel": "semantic", **report_section(survey, texts)}}

    return Review(conclude, survey.rows())
