"""spark-submit [SPARK OPTIONS] jobs/recommend_job.py MODEL -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["recommend", *sys.argv[1:]]))
