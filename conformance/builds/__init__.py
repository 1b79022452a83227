"""Finds, installs and starts a torch, and talks to its worker."""
