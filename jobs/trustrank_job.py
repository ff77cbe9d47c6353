"""spark-submit [SPARK OPTIONS] jobs/trustrank_job.py EDGES... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["trustrank", *sys.argv[1:]]))
