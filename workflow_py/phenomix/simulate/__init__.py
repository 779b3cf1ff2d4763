"""The simulated hospital, cohorts and reviewer."""
