"""Reading and writing a table, and outputs that appear whole or not at all."""
