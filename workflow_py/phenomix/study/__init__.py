"""What only the papers need, with a folder for each."""
