"""Notes a program's torch calls from inside its own process. `launch` is where it starts."""
