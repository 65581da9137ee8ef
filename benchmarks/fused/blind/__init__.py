"""Model-labelled fused kernels, written without sight of the checker that they measure."""
