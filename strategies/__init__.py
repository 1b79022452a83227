"""Which cases to try: one module per family of operations."""
