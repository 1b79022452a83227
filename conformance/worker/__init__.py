"""Runs inside the torch under test: Python 3.9+, with the standard library and torch alone."""
