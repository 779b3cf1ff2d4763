# The real workflow in under a minute. Its numbers mean nothing.
hospital: {n_patients: 200, tokens_per_patient: 80}
n_phenotypes: [42]
label_percents: [10, 100]
encoder: none
bootstrap: 100
sweeps: {ss3m_published: 20, ss3m: 20, mc3m: 20, phenotyper: 20}
showcase: {n_phenotypes: 42, label_percent: 100}
bars: {n_patients: 200, label_percents: [5], seeds: 2, sweeps: 20}
pima: {folds: 2}
latent_class: {n_patients: 1000}
