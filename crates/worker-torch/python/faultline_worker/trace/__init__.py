"""Follows a model op by op, and has the runner judge each against a reference from the same inputs."""
