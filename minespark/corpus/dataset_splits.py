"""Dataset splits (train, validation, test) as named by file paths, and their precedence."""

import re
from collections.abc import Sequence

from minespark.runtime.formats.reader import DataFile

TEST_RANK, VALIDATION_RANK, DEFAULT_RANK = range(3)
TRAIN_NAMES = "train", "training"
SPLIT_RANKS = {
    **dict.fromkeys(["test", "testing"], TEST_RANK),
    **dict.fromkeys(
        ["validation", "valid", "val", "dev", "devtest", "eval", "evaluation"], VALIDATION_RANK
    ),
    **dict.fromkeys(TRAIN_NAMES, DEFAULT_RANK),
}
SPLIT_NAME = re.compile(rf"(?:^|[._ =-])({'|'.join(SPLIT_RANKS)})(?:$|[._ 0-9-])")


def find_split_name(file: DataFile) -> str | None:
    """Return the split that the innermost component of the file's relative path names.

    A text file is one document with an arbitrary name, so its directories are tried first.
    """
    *directories, base_name = file.name.lower().split("/")
    components = [base_name, *directories] if file.format == "text" else [*directories, base_name]
    matches = filter(None, map(SPLIT_NAME.search, reversed(components)))
    return next((match[1] for match in matches), None)


def compute_split_ranks(files: Sequence[DataFile]) -> dict[str, int]:
    """Map each file's name to its rank. Of duplicates, the one of the lowest rank is kept."""
    split_names = [find_split_name(file) for file in files]
    # In a source tree, `test/` is not an evaluation split.
    has_train = any(name in TRAIN_NAMES for name in split_names)
    return {
        file.name: SPLIT_RANKS[name]
        if name and (has_train or file.format != "text")
        else DEFAULT_RANK
        for file, name in zip(files, split_names, strict=True)
    }
