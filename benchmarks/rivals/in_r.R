# leaps or lmSubsets on one problem: see __init__.py.
arguments <- commandArgs(trailingOnly = TRUE)
n <- as.integer(arguments[3])
d <- as.integer(arguments[4])
k <- as.integer(arguments[5])
table <- matrix(readBin(arguments[2], "double", n * (d + 1)), n)
# leaps fails on wide data unless it fits an intercept. Rotating the rows into one more dimension,
# orthogonal to the intercept, leaves the problem as it was.
wide <- d >= n
if (wide) table <- qr.Q(qr(contr.helmert(n + 1))) %*% table
X <- table[, 1:d]
colnames(X) <- paste0("x", 1:d)
y <- table[, d + 1]
sizes <- if (k == 0) 1:d else k
library(arguments[1], character.only = TRUE)

seconds <- system.time(
  if (arguments[1] == "leaps") {
    fit <- suppressWarnings(
      regsubsets(X, y, nvmax = max(sizes), intercept = wide, really.big = TRUE)
    )
    rss <- fit$ress[sizes + wide, 1]
  } else {
    fit <- lmSubsets_fit(X, y, nmin = min(sizes), nmax = max(sizes))
    rss <- with(fit$submodel, RSS[SIZE %in% sizes])
  }
)
cat("\n", seconds[["user.self"]] + seconds[["sys.self"]], format(sum(rss), digits = 17), "\n")
