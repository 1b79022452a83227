"""What the gate watches in each run of the user's program. None of it changes a torch call."""
