"""The types and helpers that every family of the model is written with."""
