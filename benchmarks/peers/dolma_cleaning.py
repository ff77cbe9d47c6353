"""dolma's Bloom filter marks lines or n-grams, and its mixer writes what is left, on every core.

Usage: dolma_cleaning.py (lines | TEST_FILE) INPUT_FOLDER OUTPUT_FOLDER

Its Rust core is called directly, which spares it the start of its command line. Its n-grams are
not folded in case or punctuation, and it has no way to find a short item inside a line.
"""

import json
import os
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path

# The compiled module alone, without the package around it.
core = module_from_spec(
    PathFinder.find_spec("dolma", find_spec("dolma").submodule_search_locations)
)
PLAIN = {"input": "none", "output": "none"}


def mark(folder: Path, output: Path, expected: int, by_ngram: dict | None, read_only: bool) -> None:
    config = {
        "documents": sorted(map(str, (folder / "documents").iterdir())),
        "dedupe": {
            "name": "seen",
            "paragraphs": {"attribute_name": "seen", "by_ngram": by_ngram},
            "skip_empty": True,
        },
        "bloom_filter": {
            "file": str(output / "filter"),
            "size_in_bytes": 16 * expected,
            "read_only": read_only,
            # Overstated, which makes it choose four hash functions and not thirty.
            "estimated_doc_count": 24 * expected,
            "desired_false_positive_rate": 0.0,
        },
    }
    core.deduper_entrypoint(json.dumps(config | common(output) | {"compression": PLAIN}))


def common(output: Path) -> dict:
    work = {"input": str(output / "work-in"), "output": str(output / "work-out")}
    return {"work_dir": work, "processes": os.cpu_count(), "is_s3_volume": False}


def linked(files: list[Path], folder: Path) -> Path:
    (folder / "documents").mkdir(parents=True)
    for file in files:
        os.link(file, folder / "documents" / file.name)
    return folder


def main(job: str, source: Path, output: Path) -> None:
    files = sorted(source.iterdir())
    corpus, size = linked(files, output / "corpus"), sum(file.stat().st_size for file in files)
    if job == "lines":
        mark(corpus, output, size // 200, None, False)
        span = {"span": "$.attributes.seen", "min_score": 0.5, "replacement": ""}
        edit = {"span_replacement": [span]}
    else:
        grams = {"ngram_length": 13, "stride": 1, "overlap_threshold": 1e-9}
        expected = Path(job).stat().st_size // 2
        mark(linked([Path(job)], output / "test"), output, expected, grams, False)
        mark(corpus, output, expected, grams, True)
        leaked = "$@.attributes[?(@.seen && @.seen[0] && @.seen[0][2] > 0)]"
        edit = {"filter": {"include": [], "exclude": [leaked]}}
    stream = {
        "name": "kept",
        "documents": sorted(map(str, (corpus / "documents").iterdir())),
        "attributes": ["seen"],
        "output": {"path": str(output / "kept"), "max_size_in_bytes": size // len(files)},
        "compression": PLAIN,
    }
    core.mixer_entrypoint(
        json.dumps({"streams": [stream | edit], "shuffle": False} | common(output))
    )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
