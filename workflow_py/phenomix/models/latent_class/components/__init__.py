"""One component for each kind of column: its parameters and their priors. Its log density is in csrc/latent_class."""
