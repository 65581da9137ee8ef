"""Runs a user's reference in float64, and then again and again with simulated rounding.

`widening` records the ops as the user wrote them, `opening` breaks those into primitives and adds
noise to each, and `errors` replays the result. docs/references.md gives the model.
"""
