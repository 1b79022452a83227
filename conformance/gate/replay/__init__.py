"""Replays a recorded program's calls on two builds, and ties what differs to its lines."""
