"""`python -m minespark`."""

from minespark.cli.app import program

program()
