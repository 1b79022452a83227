"""The results format, and the views of it."""
