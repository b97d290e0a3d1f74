"""Follows a model op by op, to find the first that departs from a wider run on the CPU."""
