"""The machinery that every family of strategies is written with."""
