# Writes MASS::rlm's answers for tests/estimators/test_huber.py. Run it from the project's folder.
suppressMessages(library(MASS))
invisible(Sys.setlocale("LC_COLLATE", "C"))

answer <- function(formula, table, weights = NULL) {
  path <- if (table == "ames") "src/plainfit/examples/ames.csv" else sprintf("tests/r/%s.csv", table)
  d <- read.csv(path)
  d$.w <- if (is.null(weights)) 1 else d[[weights]]
  model <- rlm(as.formula(formula), d, weights = .w, acc = 1e-13, maxit = 5000)
  stopifnot(model$converged)
  found <- summary(model)$coefficients
  c(list(
    formula = formula, table = table, scale = model$s, downweighted = sum(model$w < 1),
    estimates = I(unname(found[, 1])), std_errors = I(unname(found[, 2])),
    by_default = I(unname(coef(suppressWarnings(rlm(as.formula(formula), d, weights = .w)))))
  ), weights = weights)
}

answers <- list(
  answer("mpg ~ wt + hp", "mtcars"),
  answer("mpg ~ wt * factor(cyl)", "mtcars"),
  answer("mpg ~ 0 + wt + qsec", "mtcars"),
  answer("mpg ~ 1", "mtcars"),
  answer("mpg ~ wt + hp", "mtcars", "carb"),
  answer("Ozone ~ Wind + Temp + I(Temp^2)", "airquality"),
  answer("Fertility ~ Agriculture + Examination + Education + Catholic", "swiss"),
  answer("Employed ~ GNP + Unemployed + Population + Year", "longley"),
  answer("breaks ~ wool * tension", "warpbreaks"),
  answer("weight ~ Time * factor(Diet)", "ChickWeight"),
  answer("price ~ area + bedrooms + building_type", "ames"),
  answer("log(price) ~ log(area) + poly(year_built, 3)", "ames", "quality")
)
jsonlite::write_json(answers, "tests/r/huber_answers.json", auto_unbox = TRUE, digits = I(17))
