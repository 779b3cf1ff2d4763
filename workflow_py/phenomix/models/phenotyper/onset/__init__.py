"""When a condition began, and its probability on earlier dates. docs/onset.md has the method."""
