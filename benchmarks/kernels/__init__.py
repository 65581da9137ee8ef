"""Faulty and sound implementations of the ops, to measure catches and false alarms.

A faulty kernel has one fault, of a kind that turns up in ports and fused kernels, and is otherwise
right at every rank and dtype. A sound kernel is one that a maintainer would accept. The kernels
share no code with opgauge. They and their labels are model-written.

`registry.load()` returns them all.
"""
