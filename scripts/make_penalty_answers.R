# Writes glmnet's answers for tests/estimators/test_penalties_r.py. Run it from the project's folder.
suppressMessages(library(glmnet))
invisible(Sys.setlocale("LC_COLLATE", "C"))

table_of <- function(name) na.omit(read.csv(sprintf("tests/r/%s.csv", name), stringsAsFactors = TRUE))

# Every level has a column, but two levels share one.
columns_of <- function(formula, d) {
  frame <- model.frame(as.formula(formula), d)
  many <- Filter(function(x) is.factor(x) && nlevels(x) > 2, frame)
  x <- model.matrix(terms(frame), frame, contrasts.arg = if (length(many)) lapply(many, contrasts, FALSE))
  list(
    x = x[, colnames(x) != "(Intercept)"], y = model.response(frame), offset = model.offset(frame),
    intercept = attr(terms(frame), "intercept") == 1
  )
}

# glmnet divides the ridge part of its penalty by the response's standard deviation.
at_strength <- function(formula, table, strength, l1_ratio, weights = NULL) {
  d <- table_of(table)
  m <- columns_of(formula, d)
  w <- if (is.null(weights)) rep(1, nrow(d)) else d[[weights]]
  y <- m$y - if (is.null(m$offset)) 0 else m$offset
  spread <- sqrt(weighted.mean((y - m$intercept * weighted.mean(y, w))^2, w))
  lambda <- strength * (l1_ratio + (1 - l1_ratio) * spread)
  model <- glmnet(m$x, m$y,
    weights = w, offset = m$offset, intercept = m$intercept, lambda = lambda,
    alpha = strength * l1_ratio / lambda, control = list(thresh = 1e-24, maxit = 1e8)
  )
  estimates <- as.numeric(coef(model))
  c(list(
    formula = formula, table = table, strength = strength, l1_ratio = l1_ratio,
    estimates = I(if (m$intercept) estimates else estimates[-1])
  ), weights = weights)
}

# The folds take the rows in turn.
validated <- function(formula, table, weights = NULL) {
  d <- table_of(table)
  m <- columns_of(formula, d)
  w <- if (is.null(weights)) rep(1, nrow(d)) else d[[weights]]
  grid <- glmnet(m$x, m$y, weights = w)$lambda[1] * 10^seq(0, -4, length.out = 100)
  found <- cv.glmnet(m$x, m$y,
    weights = w, foldid = (seq_len(nrow(d)) - 1) %% 7 + 1, lambda = grid,
    control = list(thresh = 1e-22, maxit = 1e8)
  )
  c(list(
    formula = formula, table = table, strengths = found$lambda, mse = found$cvm,
    std_errors = found$cvsd, counts = unname(found$nzero), min = found$lambda.min,
    `1se` = found$lambda.1se
  ), weights = weights)
}

given <- list()
for (l1_ratio in c(1, 0.5, 0)) {
  given <- c(given, list(
    at_strength("Salary ~ .", "Hitters", if (l1_ratio == 1) 3 else 0.1, l1_ratio),
    at_strength("log(Salary) ~ poly(Years, 3, raw = TRUE) + Hits * Walks", "Hitters", 0.01, l1_ratio),
    at_strength("mpg ~ wt + hp + disp + qsec + factor(cyl)", "mtcars", 0.2, l1_ratio),
    at_strength("mpg ~ wt + hp + disp + qsec", "mtcars", 0.2, l1_ratio, "carb"),
    at_strength("mpg ~ 0 + wt + hp + disp + qsec", "mtcars", 0.2, l1_ratio),
    at_strength("mpg ~ 0 + factor(cyl) + wt + hp", "mtcars", 0.2, l1_ratio),
    at_strength("mpg ~ wt + hp + disp + offset(qsec)", "mtcars", 0.2, l1_ratio),
    at_strength("weight ~ Time * factor(Diet)", "ChickWeight", 0.5, l1_ratio)
  ))
}
folds <- list(
  validated("Salary ~ .", "Hitters"),
  validated("Salary ~ Hits + Walks + CRBI + CRuns + PutOuts + Division", "Hitters", "Years"),
  validated("weight ~ Time * factor(Diet)", "ChickWeight")
)
jsonlite::write_json(list(given = given, validated = folds), "tests/r/penalty_answers.json",
  auto_unbox = TRUE, digits = I(13)
)
