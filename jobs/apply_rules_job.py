"""spark-submit [SPARK OPTIONS] jobs/apply_rules_job.py BASKETS... --rules DIR -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["apply-rules", *sys.argv[1:]]))
