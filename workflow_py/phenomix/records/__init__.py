"""Dated events, cohorts, labels with their origin, and code systems."""
