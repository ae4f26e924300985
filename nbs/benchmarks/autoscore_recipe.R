# AutoScore-Survival's recipe (Xie and others, 2022), written afresh: rank the columns by a random survival forest,
# cut the top five at their quantiles, and fit a Cox model, left unrounded.
# Rscript autoscore_recipe.R TABLE.csv OUT.csv. The table has `time`, `event` and `fold`.
suppressMessages({library(survival); library(randomForestSRC)})
options(rf.cores = 1, mc.cores = 1)
paths <- commandArgs(trailingOnly = TRUE)
table <- read.csv(paths[1], stringsAsFactors = TRUE)

banded <- function(values, known) {
  if (is.factor(values)) return(values)
  cuts <- unique(quantile(known, c(0.05, 0.2, 0.8, 0.95)))
  cut(values, c(-Inf, cuts[cuts > min(known)], Inf), right = FALSE)
}

found <- data.frame(score = numeric(nrow(table)), lines = 0, seconds = 0)
for (fold in unique(table$fold)) {
  set.seed(0)
  held_out <- table$fold == fold
  rows <- table[, names(table) != "fold"]
  began <- proc.time()
  forest <- rfsrc(Surv(time, event) ~ ., rows[!held_out, ], ntree = 50, importance = "permute")
  top <- head(names(sort(forest$importance, decreasing = TRUE)), 5)
  bands <- as.data.frame(lapply(rows[top], function(values) banded(values, values[!held_out])))
  bands <- bands[, sapply(bands, nlevels) > 1, drop = FALSE]
  outcome <- Surv(rows$time, rows$event)[!held_out]
  cox <- suppressWarnings(coxph(outcome ~ ., bands[!held_out, , drop = FALSE]))
  found$seconds[held_out] <- sum((proc.time() - began)[1:2])
  found$lines[held_out] <- sum(!is.na(coef(cox)))
  found$score[held_out] <- predict(cox, bands[held_out, , drop = FALSE])
}
write.csv(found, paths[2], row.names = FALSE)
