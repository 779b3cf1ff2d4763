# Every setting of the study. Change one with `--config seed=1`, or several with `--configfile FILE`.
# They are checked against rules/config.schema.yaml before any job starts.

data: null # A folder of records. null is the built-in simulated hospital.
format: mimic3 # mimic3, mimic4, omop, meds, fhir or events.
cohort: null # Results go to results/<cohort>/. null is the name of the data's folder, or `synthetic`.
seed: 0 # For the simulators, the split, the labelled patients, the samplers and the bootstrap.
max_threads: 8 # The most that one job asks for. Small data gets one.
# Phenotyper's text encoder: a folder, or none. null is the one from `phenomix download`, if it is there.
# With an encoder, Table 2 gains a column at 0% of the labels, for Phenotyper from the conditions' names alone.
encoder: null

hospital: # The built-in data.
  n_patients: 2000
  tokens_per_patient: 250

# Tables 2 and 3 of the SS3M paper: a cell for each model, number of phenotypes (SS3M only) and share of labels.
models: [ss3m_published, ss3m, phenotyper, random_forest, knn, logistic_l1, logistic_tfidf]
n_phenotypes: [40, 80, 160]
label_percents: [1, 5, 25, 50, 75, 100] # Of the training patients.
bootstrap: 1000 # Resamples of the test patients behind each interval.
sweeps: # null is the model's own default.
  ss3m_published: 500
  ss3m: 500
  mc3m: 500
  phenotyper: null

showcase: # The fit in the word clouds and the expert review. Table 3 has this many phenotypes too.
  n_phenotypes: 160
  label_percent: 75
ratings: null # A folder of the files that raters sent back, one each. Figure 3 is drawn from them.

ablation: # What each part of Phenotyper adds. It is outside the default run.
  label_percents: [1, 5, 25]
  draws: 3

phenome: # Every condition of a code list, as `phenomix fit --code-lists` learns them. It is outside the default run.
  code_lists: null # A map of phecodes, or a table of condition and code.
  parts: 20 # Jobs to split it over. The result is the same for any number.
  above: 0.1 # Lower probabilities are not written.

bars: # Figure 2 of the SS3M paper.
  n_patients: 1000
  label_percents: [1, 5]
  seeds: 20
  sweeps: 500

# The variational Bayes poster.
peers: null # The folder of an environment made from envs/peers.yaml: also run JAGS, Stan, PyMC and NumPyro.
pima:
  folds: 5
latent_class:
  table: null # Your own table, whose columns the settings below name. null is a simulated cohort.
  n_patients: 16580 # Of the simulated cohort.
  biomarkers: []
  codes: []
  medications: []
  covariates: []
  priors: [] # Statements, as `phenomix lca --prior` takes them.
  weights: null
  truth: null # A column with the true status, if there is one. It is only scored against.
  abnormal: {} # For the rule-based phenotypes, such as {hba1c: ">= 6.5"}.
