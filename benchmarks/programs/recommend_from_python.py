"""Usage: recommend_from_python.py RATINGS OUTPUT OPTIONS_AS_JSON SMALL_RATINGS

Trains ALS, and puts the time of listing ten items for every user in OUTPUT.seconds.
"""

import json
import sys
import time
from pathlib import Path

import minespark

if __name__ == "__main__":
    source, output, options, small = sys.argv[1:]
    minespark.als(small, top=10, **json.loads(options)).close()
    with minespark.als(source, **json.loads(options)) as model:
        start = time.perf_counter()
        model.write_recommendations(output)
        Path(output).with_suffix(".seconds").write_text(str(time.perf_counter() - start))
