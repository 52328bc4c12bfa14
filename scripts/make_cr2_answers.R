# Writes clubSandwich's answers for tests/covariance/test_clustered_errors.py.
# From the checkout: LC_COLLATE=C Rscript scripts/make_cr2_answers.R
suppressMessages({ library(clubSandwich); library(jsonlite) })

# The joint hypothesis is b[k] = 0 and 2 b[k - 1] - b[k] = 0, and the contrast is its second half.
case <- function(table, formula, cluster, weights = NULL) {
  folder <- if (table %in% c("ames", "galton")) "src/plainfit/examples" else "tests/r"
  d <- read.csv(sprintf("%s/%s.csv", folder, table), na.strings = "")
  d <- d[complete.cases(d[all.vars(as.formula(formula))]), ]
  frame <- model.frame(as.formula(formula), d)
  # Precision weights: the model is that of the rows times the roots of their weights.
  root <- if (is.null(weights)) 1 else sqrt(d[[weights]])
  X <- model.matrix(as.formula(formula), frame) * root
  y <- model.response(frame) * root
  m <- lm(y ~ 0 + X)
  V <- vcovCR(m, cluster = d[[cluster]], type = "CR2")
  k <- ncol(X)
  L <- matrix(0, 2, k)
  L[1, k] <- 1
  L[2, c(k - 1, k)] <- c(2, -1)
  test <- function(rows) {
    found <- Wald_test(m, L[rows, , drop = FALSE], V, test = "HTZ")
    I(c(found$Fstat, found$df_denom, found$p_val))
  }
  tests <- coef_test(m, V, test = "Satterthwaite")
  list(
    table = table, formula = formula, cluster = cluster, weights = weights,
    std_errors = I(tests$SE), df = I(tests$df_Satt), p_values = I(tests$p_Satt),
    joint = test(1:2), contrast = test(2)
  )
}

cases <- list(
  case("mtcars", "mpg ~ wt", "carb"),
  case("mtcars", "mpg ~ 0 + wt + hp", "carb"),
  case("mtcars", "mpg ~ wt + I(wt^2) + hp", "carb", weights = "disp"),
  case("mtcars", "mpg ~ wt * factor(cyl)", "qsec"),
  case("airquality", "Ozone ~ Solar.R + Wind + Temp", "Month"),
  case("airquality", "Ozone ~ factor(Month) + Solar.R + Wind + Temp", "Month"),
  case("ChickWeight", "weight ~ Time * factor(Diet)", "Chick"),
  case("ChickWeight", "weight ~ factor(Chick) + Time + I(Time^2)", "Chick"),
  case("ChickWeight", "weight ~ factor(Time) * factor(Diet)", "Chick"),
  case("galton", "height ~ father + mother + sex", "family", weights = "children"),
  case("ames", "price ~ building_type + bedrooms + area", "neighborhood"),
  case("ames", "log(price) ~ neighborhood + log(area) + quality", "neighborhood")
)
lines <- sapply(cases, toJSON, auto_unbox = TRUE, digits = 13, null = "null", na = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "tests/r/cr2_answers.json")
