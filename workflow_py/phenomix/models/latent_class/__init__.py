"""The Bayesian latent class model of Hubbard et al. (2019). docs/methods/latent-class.md has the mathematics."""
