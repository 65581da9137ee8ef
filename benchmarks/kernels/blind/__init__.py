"""Kernels that a model wrote and labelled without sight of opgauge or of the other kernels."""
