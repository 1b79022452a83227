"""What torch must do, stated in NumPy: one module per family of operations."""
