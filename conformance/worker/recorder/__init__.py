"""Sees a program's torch calls from inside its own processes. `launch` is where it starts."""
