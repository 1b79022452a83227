"""Writes reproducers."""
