"""The SS3M paper's blinded expert review."""
