"""spark-submit [SPARK OPTIONS] jobs/resolve_job.py LEFT [RIGHT] -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["resolve", *sys.argv[1:]]))
