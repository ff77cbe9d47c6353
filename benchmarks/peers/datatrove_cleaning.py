"""datatrove's n-gram decontamination, and its sentence dedup set to single lines, on every core.

Usage: datatrove_cleaning.py (lines | TEST_FILE) INPUT_FOLDER OUTPUT_FOLDER
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.decont.n_grams import NGramsDecontConfig, NGramsDecontFilter
from datatrove.pipeline.dedup import sentence_dedup as sentences
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.text import ngrams, simplify_text


def lines(source: Path, output: Path, files: int) -> list:
    config = sentences.SentDedupConfig(1, False, min_doc_words=0, min_num_sentences=0)
    signatures, found = str(output / "signatures"), str(output / "duplicates")
    cut = sentences.SentenceDedupFilter(found, config)
    return [
        (
            files,
            [JsonlReader(str(source)), sentences.SentenceDedupSignature(signatures, 1, config)],
        ),
        (1, [sentences.SentenceFindDedups(signatures, found, None, config, lines_to_buffer=-1)]),
        (
            files,
            [JsonlReader(str(source)), cut, JsonlWriter(str(output / "kept"), compression=None)],
        ),
    ]


def leaks(test: Path, source: Path, output: Path, files: int) -> list:
    """Its indexer needs lighteval and the network, so the same hashes are written here."""
    config, index = NGramsDecontConfig(n_grams=13), output / "index"
    kept, removed = (JsonlWriter(str(output / n), compression=None) for n in ("kept", "removed"))
    step = NGramsDecontFilter(str(index), config, removed)
    texts = (json.loads(line)["text"] for line in test.read_text().splitlines())
    words = (step.tokenizer.word_tokenize(simplify_text(t, config.norm_config)) for t in texts)
    hashes = {step.hash_func(" ".join(gram)) for each in words for gram in ngrams(each, 13)}
    index.mkdir(parents=True)
    np.array(list(hashes), config.hash_config.np_descr).tofile(index / "test.index.hashes")
    return [(files, [JsonlReader(str(source)), step, kept])]


def main(job: str, source: Path, output: Path) -> None:
    given = source, output, len(list(source.iterdir()))
    stages = lines(*given) if job == "lines" else leaks(Path(job), *given)
    for number, (tasks, pipeline) in enumerate(stages):
        workers, logs = min(tasks, os.cpu_count()), str(output / f"logs-{number}")
        LocalPipelineExecutor(pipeline, tasks, workers, logs, start_method="fork").run()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
