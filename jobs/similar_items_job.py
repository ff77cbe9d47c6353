"""spark-submit [SPARK OPTIONS] jobs/similar_items_job.py MODEL -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["similar-items", *sys.argv[1:]]))
