# What config.yaml may hold. It explains each setting; an unknown one is refused.
$schema: https://json-schema.org/draft/2020-12/schema
x-kinds: # For reuse below.
  - &count {type: integer, minimum: 1}
  - &percent {type: integer, minimum: 1, maximum: 100}
  - &percents {type: array, items: *percent, minItems: 1, uniqueItems: true}
  - &phenotypes {type: integer, minimum: 2}
  - &sweeps {type: [integer, "null"], minimum: 2}
  - &text {type: [string, "null"], minLength: 1}
  - &columns {type: array, items: {type: string}, uniqueItems: true}
type: object
additionalProperties: false
properties:
  data: *text
  format: {enum: [mimic3, mimic4, omop, meds, fhir, events]}
  cohort: *text
  seed: {type: integer, minimum: 0, maximum: 2147483647}
  max_threads: *count
  encoder: *text
  hospital:
    type: object
    additionalProperties: false
    properties:
      n_patients: {type: integer, minimum: 50}
      tokens_per_patient: {type: integer, minimum: 10}
  models:
    type: array
    items: {enum: [ss3m_published, ss3m, phenotyper, random_forest, knn, logistic_l1, logistic_tfidf]}
    minItems: 1
    uniqueItems: true
  n_phenotypes: {type: array, items: *phenotypes, minItems: 1, uniqueItems: true}
  label_percents: *percents
  bootstrap: {type: integer, minimum: 40}
  sweeps:
    type: object
    additionalProperties: false
    properties: {ss3m_published: *sweeps, ss3m: *sweeps, mc3m: *sweeps, phenotyper: *sweeps}
  showcase:
    type: object
    additionalProperties: false
    properties: {n_phenotypes: *phenotypes, label_percent: *percent}
  ratings: *text
  ablation:
    type: object
    additionalProperties: false
    properties: {label_percents: *percents, draws: *count}
  phenome:
    type: object
    additionalProperties: false
    properties: {code_lists: *text, parts: *count, above: {type: number, minimum: 0, maximum: 1}}
  bars:
    type: object
    additionalProperties: false
    properties: {n_patients: {type: integer, minimum: 100}, label_percents: *percents, seeds: *count, sweeps: *sweeps}
  peers: *text
  pima:
    type: object
    additionalProperties: false
    properties:
      folds: {type: integer, minimum: 2}
  latent_class:
    type: object
    additionalProperties: false
    properties:
      table: *text
      n_patients: *count
      biomarkers: *columns
      codes: *columns
      medications: *columns
      covariates: *columns
      priors: *columns
      weights: *text
      truth: *text
      abnormal: {type: object, additionalProperties: {type: string}}
