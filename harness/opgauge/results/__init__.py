"""The tables of a run, in memory and on disk."""
