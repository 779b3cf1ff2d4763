"""When a condition began, and its probability on earlier dates. docs/methods/onset.md has the method."""
