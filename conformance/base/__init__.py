"""What every other package may use: errors, text, files, the cache and interrupts."""
