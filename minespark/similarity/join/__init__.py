"""All pairs of rows that are similar enough."""
