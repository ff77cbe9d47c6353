"""spark-submit [SPARK OPTIONS] jobs/blend_job.py RESULT --topic NAME=WEIGHT -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["blend", *sys.argv[1:]]))
