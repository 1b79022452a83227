"""The gate on the user's own program. `gating` holds the order of its runs."""
