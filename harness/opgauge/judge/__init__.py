"""From a backend's outputs and the exact answer to verdicts, with their causes."""
