"""spark-submit [SPARK OPTIONS] jobs/run_job.py PIPELINE.toml [INPUT...] -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
