"""What stands behind the public names of `torchconform.strategies`."""
