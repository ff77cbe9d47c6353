"""Only the suffix array of a corpus's text, by pydivsufsort. Reading is not timed.

Usage: suffix_array.py INPUT_FOLDER OUTPUT_FOLDER
"""

import json
import sys
import time
from pathlib import Path

from pydivsufsort import divsufsort

if __name__ == "__main__":
    text = bytearray()
    for file in sorted(Path(sys.argv[1]).iterdir()):
        with file.open("rb") as lines:
            for line in lines:
                text += json.loads(line)["text"].encode() + b"\xff"
    start = time.perf_counter()
    divsufsort(text)
    Path(sys.argv[2]).with_suffix(".seconds").write_text(str(time.perf_counter() - start))
