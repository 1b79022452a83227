"""Worked examples and common misconceptions, each tied to a rule."""
