"""Labelled kernels for well-known fused functions: activations, norms and losses."""
