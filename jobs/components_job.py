"""spark-submit [SPARK OPTIONS] jobs/components_job.py EDGES... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["components", *sys.argv[1:]]))
