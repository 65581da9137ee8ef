"""Selects cases and backends, runs the one on the other, and gathers the table."""
