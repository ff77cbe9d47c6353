"""Usage: from_python.py FUNCTION INPUT OUTPUT OPTIONS_AS_JSON (cold | running SMALL_INPUT)

With `running`, the small input goes first, and the time of the job alone goes to OUTPUT.seconds.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path

import minespark

if __name__ == "__main__":
    name, source, output, options, way, *small = sys.argv[1:]
    job = partial(getattr(minespark, name), **json.loads(options))
    if way == "running":
        job(small, task_bytes=1 << 18).close()
    start = time.perf_counter()
    with job(source) as result:
        result.write(output)
    if way == "running":
        Path(output).with_suffix(".seconds").write_text(str(time.perf_counter() - start))
