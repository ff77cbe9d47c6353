"""spark-submit [SPARK OPTIONS] jobs/sketch.py COMMAND INPUT... -o OUT [OPTIONS]"""

import sys

from minespark.cli.app import main

if __name__ == "__main__":
    sys.exit(main(["sketch", *sys.argv[1:]]))
