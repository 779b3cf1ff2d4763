"""The SS3M paper's figures and tables (Rodriguez and Perotte 2019)."""
