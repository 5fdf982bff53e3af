# leaps or lmSubsets on one problem: see __init__.py.
arguments <- commandArgs(trailingOnly = TRUE)
n <- as.integer(arguments[3])
d <- as.integer(arguments[4])
k <- as.integer(arguments[5])
table <- matrix(readBin(arguments[2], "double", n * (d + 1)), n)
X <- table[, 1:d]
colnames(X) <- paste0("x", 1:d)
y <- table[, d + 1]
sizes <- if (k == 0) 1:d else k
library(arguments[1], character.only = TRUE)

seconds <- system.time(
  if (arguments[1] == "leaps") {
    fit <- suppressWarnings(
      regsubsets(X, y, nvmax = max(sizes), intercept = FALSE, really.big = TRUE)
    )
    rss <- fit$ress[sizes, 1]
  } else {
    fit <- lmSubsets_fit(X, y, nmin = min(sizes), nmax = max(sizes))
    rss <- with(fit$submodel, RSS[SIZE %in% sizes])
  }
)
cat("\n", seconds[["user.self"]] + seconds[["sys.self"]], format(sum(rss), digits = 17), "\n")
