"""Real torch bugs: each module lists the DIVERGENCES of one family."""
