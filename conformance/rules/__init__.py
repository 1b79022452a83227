"""Declarations: each module lists the OPERATIONS of one family."""
