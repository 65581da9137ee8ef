"""Faulty and sound fused kernels, each with the plain torch reference that its tests would hold.

A faulty kernel has one fault. A sound kernel is one that a maintainer would accept, and its
arithmetic differs from the reference's. The kernels share no code with opgauge. They and their
labels are model-written. `known` was at hand while opgauge was written, and `blind` was not.
"""
