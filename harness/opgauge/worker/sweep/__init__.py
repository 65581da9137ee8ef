"""Sweeping float32 inputs."""
