"""The review app: pages over `charts`, with a study's answers kept in a folder."""
