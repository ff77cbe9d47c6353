"""spark-submit [SPARK OPTIONS] jobs/predict_job.py MODEL PAIRS... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
