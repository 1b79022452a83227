"""Runs checks and gates: settings, scheduling, shards, the verdict and the results folder."""
