"""From Spark's account of a failed job to one message, where the cause is the user's to mend."""

import json
import re

from minespark.errors import MinesparkError
from minespark.runtime.task import ERROR_MARK

SHIP = "Install minespark on the executors, or ship it with --archives (see docs/clusters.md)."
CAUSES = {
    r"No space left on device|Disk quota exceeded": (
        "A disk is full ({0}). Spark's shuffle files need room, in spark.local.dir."
    ),
    r"No module named '?[\w.]+'?": "An executor's Python says: {0}. " + SHIP,
    r"Python in worker has different version[^\n]*": "{0} Set PYSPARK_PYTHON to a matching one.",
    r'Cannot run program "[^"]*"': "An executor lacks Python ({0}). Set PYSPARK_PYTHON.",
    r"Python worker exited unexpectedly|java\.lang\.OutOfMemoryError": (
        "A task died, probably for lack of memory ({0}). Give it more, or lower --task-bytes."
    ),
}


def failure(text: str) -> Exception:
    _, mark, rest = text.partition(ERROR_MARK + '"')
    if mark:
        return MinesparkError(json.JSONDecoder().raw_decode('"' + rest)[0])
    for pattern, message in CAUSES.items():
        if found := re.search(pattern, text):
            return MinesparkError(message.format(found[0]))
    return RuntimeError(text)
