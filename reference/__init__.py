"""What torch must do, stated in NumPy: one module per family of operations.

Families are named after the chapters of torch's docs. In each, the formulas come first, and the
functions that bound their errors, the slack, come last.
"""
