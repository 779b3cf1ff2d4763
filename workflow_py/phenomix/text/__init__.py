"""Clinical notes to tokens."""
