"""Generates cases, tries them, and groups and shrinks the failures; eager and compiled."""
