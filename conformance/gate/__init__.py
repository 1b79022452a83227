"""The upgrade gate: what differs between two builds, and where in the user's code."""
