# Calls one of the authors' packages on the tables that silver_peers.py wrote, and writes its probabilities.
#
#     Rscript silver_peers.R METHOD FOLDER
#
# FOLDER has code.csv and mention.csv (patients by conditions), features.csv, utilisation.csv, and screened.csv, whose
# column for a condition numbers the features that go with it. A condition with one surrogate has no mentions.

arguments <- commandArgs(trailingOnly = TRUE)
method <- arguments[1]
setwd(arguments[2])
suppressMessages(library(sub(" .*", "", method), character.only = TRUE))
set.seed(0)

read <- function(name) as.matrix(read.csv(paste0(name, ".csv"), header = FALSE))
code <- read("code")
mention <- read("mention")
features <- read("features")
screened <- read("screened")
utilisation <- read("utilisation")[, 1]

surrogates <- function(k) {
  if (any(mention[, k] > 0)) cbind(ICD = code[, k], NLP = mention[, k]) else cbind(ICD = code[, k])
}

phenorm <- function(k, kept = rep(TRUE, nrow(code))) {
  main <- surrogates(k)
  if (ncol(main) == 2) main <- cbind(main, both = rowSums(main))
  others <- features[, screened[, k]]
  table <- log1p(cbind(main, utl = utilisation, others))[kept, ]
  probabilities <- numeric(nrow(code))
  probabilities[kept] <- PheNorm.Prob(colnames(main), "utl", table, colnames(others))$probs
  probabilities
}

map <- function(k) {
  note <- Matrix(pmax(utilisation, 1), sparse = TRUE)
  as.vector(MAP(Matrix(surrogates(k), sparse = TRUE), note, subset_sample = TRUE, verbose = FALSE)$scores)
}

komap <- function(k) {
  # KOMAP recognises a feature by the form of its name.
  main <- log1p(surrogates(k))
  colnames(main) <- c("PheCode:1", "C0000001")[seq_len(ncol(main))]
  others <- log1p(features[, screened[, k]])
  colnames(others) <- paste0("RXNORM:", seq_len(ncol(others)))
  corrupted <- apply(main, 2, function(x) replace(x, runif(length(x)) < 0.2, mean(x)))
  colnames(corrupted) <- paste0("corrupt_", colnames(main))
  table <- cbind(corrupted, main, others, utl = log1p(utilisation))
  training <- runif(nrow(table)) < 0.5
  second <- function(x) if (ncol(x) == 2) colnames(x)[2]
  fit <- KOMAP_corrupt(
    cov(table[training, ]), cov(table[!training, ]),
    target.code = colnames(main)[1], target.cui = second(main), nm.disease = "condition", nm.utl = "utl",
    nm.corrupt.code = colnames(corrupted)[1], nm.corrupt.cui = second(corrupted), pred = TRUE, eval.sim = FALSE,
    dat.part = data.frame(id = seq_len(nrow(table)), table, check.names = FALSE), nm.id = "id"
  )
  probabilities <- fit$pred_prob$pred.prob
  probabilities[, ncol(probabilities)] # the model with every surrogate
}

surelda <- function() {
  # Its features include the surrogates, and a patient without the code is filtered out, as in its own example.
  all_features <- cbind(code, mention[, colSums(mention) > 0], features)
  second <- sapply(seq_len(ncol(code)), function(k) if (any(mention[, k] > 0)) mention[, k] else code[, k])
  fit <- function(prior) sureLDA(all_features, code, second, pmax(utilisation, 1), 1 * (code > 0), prior, nEmpty = 10)
  tryCatch(fit("PheNorm"), error = function(error) fit("MAP"))$ensemble
}

each_condition <- function(fit) {
  failed <- function(error) {
    message(conditionMessage(error))
    rep(NA, nrow(code))
  }
  sapply(seq_len(ncol(code)), function(k) tryCatch(fit(k), error = failed))
}

seconds <- system.time(probabilities <- switch(method,
  "PheNorm" = each_condition(phenorm),
  "PheNorm filtered" = each_condition(function(k) phenorm(k, code[, k] > 0)),
  "MAP" = each_condition(map),
  "KOMAP" = each_condition(komap),
  "sureLDA" = surelda()
))
write.table(probabilities, "probabilities.csv", sep = ",", row.names = FALSE, col.names = FALSE)
cat(seconds[["user.self"]] + seconds[["sys.self"]], file = "seconds.txt")
