"""What users declare: their own operations and known divergences."""
