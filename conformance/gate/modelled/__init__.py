"""Gates the modelled operations, on generated cases."""
