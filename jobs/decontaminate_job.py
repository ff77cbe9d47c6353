"""spark-submit [SPARK OPTIONS] jobs/decontaminate_job.py TRAIN --against TEST -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["decontaminate", *sys.argv[1:]]))
