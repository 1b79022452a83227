"""Compares what torch did with what the model expects. Never imports torch."""
