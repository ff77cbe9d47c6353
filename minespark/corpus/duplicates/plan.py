"""Dedup's plan, from the input to the list of removals."""

from functools import partial

import numpy as np
import pyarrow as pa

from minespark.corpus.cleaning import Cleaner, Findings, Review
from minespark.corpus.copies import exact_copies, with_copies
from minespark.corpus.documents import corpus_columns
from minespark.corpus.duplicates.audit import audit, sample_removals
from minespark.corpus.duplicates.candidates import near_candidates
from minespark.corpus.duplicates.increments import Increment, check_indexes, confirm_saved
from minespark.corpus.duplicates.options import DedupOptions, Recipe
from minespark.corpus.duplicates.saving import save_batch, withdraw_batch
from minespark.corpus.duplicates.sketch import rows_at_once, sketch_documents
from minespark.corpus.duplicates.verify import verify
from minespark.corpus.edits import Reason, name_edits
from minespark.corpus.reading import Corpus
from minespark.corpus.survey import BINS, NO_SURVEY, report_section, survey_removals
from minespark.runtime.arrays import arrays, table
from minespark.runtime.checkpoints import Facts, Reached
from minespark.runtime.inputs import Inputs
from minespark.runtime.stages import Run
from minespark.runtime.stored import Stored
from minespark.runtime.task import Task, unchanged


def cleaner(inputs: Inputs, options: DedupOptions) -> Cleaner:
    columns, indexes = corpus_columns(inputs.files, options), check_indexes(inputs, options)
    return Cleaner(options, columns, find_duplicates, indexes, partial(confirm_saved, options))


def find_duplicates(corpus: Corpus) -> Findings:
    """Decide which documents go. It resumes from the checkpoints "sketches" and "removals".

    Cost: one pass to sketch, and one over the candidates' text unless linkage is "components".
    """
    run, options, recipe = corpus.run, corpus.options, corpus.options.recipe()
    own, totals = corpus.read(partial(sketch_documents, recipe, options.keep), rows_at_once(recipe))
    increment = Increment.of(corpus, own)

    def decide(increment: Increment) -> Reached:
        sketches, weight = increment.with_relatives()
        settled = sketches.rows - own.rows
        copies = exact_copies(run, sketches, settled)
        candidates = near_candidates(run, sketches, copies)
        counts = {"candidates": candidates.components.rows}
        if recipe.verified:
            given = recipe._replace(settled=settled), totals["weight"] + weight
            verified, more = verify(corpus, increment, sketches, candidates, *given)
            found, counts = run.step(unchanged, verified), counts | more
        else:
            found = run.step(_unverified, candidates.components)
        edits, tallies = name_edits(with_copies(found, Reason.NEAR, copies, sketches), sketches)
        return [edits], {"tallies": tallies, "counts": counts}

    while True:  # twice, if the input turns out to be a revision of an indexed batch
        (edits,), facts = corpus.reach("removals" + increment.state, partial(decide, increment))
        if not (revision := increment.exclude_own_entries(edits)):
            break
        increment = revision
    edits, tallies = increment.with_own_ids(edits), facts["tallies"]
    counts = {name: totals[name] for name in ("blank", "short")} | facts["counts"]
    record = {
        "counts": counts | {name: tallies[name] for name in ("exact", "near")},
        "recipe": {
            "linkage": "verified" if recipe.verified else "components",
            "threshold": recipe.threshold,
            **recipe.banding.to_json(),
            "columns": {key: column.name for key, column in corpus.columns.items()},
            "text_rule": recipe.rule.to_json(),
        },
        **increment.record(),
    }
    return Findings(
        edits,
        tallies,
        record,
        partial(_review, recipe, edits),
        increment.addresses(),
        transaction=partial(save_batch, increment, edits),
        roll_back=partial(withdraw_batch, increment),
    )


def _unverified(_: Task, components: pa.Table) -> pa.Table:
    """The verdicts of components linkage: each component's first document stands for the rest."""
    docs, firsts = arrays(components, "node", "component")
    later = docs != firsts
    return table(doc=docs[later], of=firsts[later], similarity=np.full(later.sum(), np.nan))


def _review(recipe: Recipe, edits: Stored, run: Run, report: bool) -> Review:
    removals = run.even(edits)
    survey = survey_removals(run, removals, recipe.threshold) if report else NO_SURVEY
    sample = None if recipe.verified else sample_removals(run, removals, recipe.seed)

    def conclude(texts: dict[int, bytes], audited: Stored | None) -> Facts:
        metrics, shown = {"miss_at_threshold": recipe.miss}, survey
        if sample and audited:
            found = audit(run, sample, audited, recipe)
            metrics, texts = metrics | found.metrics, texts and texts | found.texts
            nearest = found.nearest.to_pylist()
            shown = survey._replace(similarities=found.similarities, nearest=nearest)
        curve = recipe.banding.admit(np.arange(BINS + 1) / BINS).round(4).tolist()
        return {"metrics": metrics, "report": {"s_curve": curve, **report_section(shown, texts)}}

    return Review(conclude, survey.rows(), sample.rows() if sample else None)
