"""`opgauge.capture`: the calls of a model, as specs. Start at `api.py`."""
