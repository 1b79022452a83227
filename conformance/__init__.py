"""A property-based conformance suite for PyTorch."""
