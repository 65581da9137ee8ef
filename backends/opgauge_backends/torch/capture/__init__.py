"""Watches a torch model for `opgauge.capture`. Start at `watcher.py`."""
