"""Judges programs that run under torch.compile."""
