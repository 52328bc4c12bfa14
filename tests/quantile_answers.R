# Writes quantile_answers.json. From the project's folder: Rscript tests/quantile_answers.R
suppressMessages(library(quantreg))
invisible(Sys.setlocale("LC_COLLATE", "C"))
ames <- read.csv("src/plainfit/examples/ames.csv")

# The same rows as `many_rows` in test_quantile.py, with no random numbers to disagree on.
i <- as.numeric(1:60000)
wave <- function(step) (i * i * step + i) %% 1000003 / 1000003
many <- data.frame(x = 10 * wave(7919), z = exp(3 * wave(104729)), k = i %% 7, w = 1 + i %% 3)
many$y <- 2 + many$x - many$z / 5 + many$k / 2 + (1 + many$x / 4) * tan(3 * (wave(611) - 0.5))
many$stars <- floor(many$y / 4)

answer <- function(formula, table, quantile, weights = NULL, errors = TRUE, as_r = formula) {
  d <- get(table)
  d$.w <- if (is.null(weights)) 1 else d[[weights]]
  model <- suppressWarnings(rq(as.formula(as_r), quantile, d, weights = .w, method = "br"))
  loss <- function(model) sum(d$.w * resid(model) * (quantile - (resid(model) < 0)))
  found <- list(formula = formula, table = table, quantile = quantile, loss = loss(model))
  found$weights <- weights
  if (errors) {
    table <- suppressWarnings(summary(model, se = "nid"))$coefficients
    found$estimates <- I(unname(table[, 1]))
    found$std_errors <- I(unname(table[, 2]))
    found$p_values <- I(unname(table[, 4]))
    # With weights, quantreg's likelihood ignores them.
    if (is.null(weights)) found$aic <- as.numeric(AIC(model))
    found$baseline <- loss(suppressWarnings(update(model, . ~ 1, tau = quantile, data = d)))
  }
  found
}

answers <- list(
  answer("price ~ area", "ames", 0.5),
  answer("price ~ area + bedrooms + lot_area", "ames", 0.9),
  answer("price ~ area + year_built", "ames", 0.05, weights = "quality"),
  answer("log(price) ~ log(area) * building_type", "ames", 0.37),
  answer("price ~ 0 + area + lot_area", "ames", 0.5),
  answer("log(price) ~ lot_area + offset(log(area))", "ames", 0.5,
         as_r = "I(log(price) - log(area)) ~ lot_area"),
  answer("price ~ area + bedrooms + neighborhood", "ames", 0.5, errors = FALSE),
  answer("bedrooms ~ bathrooms + building_type + quality", "ames", 0.5, errors = FALSE),
  answer("price ~ area", "ames", 0.0001, errors = FALSE),
  answer("price ~ year_built + I(year_built^2) + I(year_built^3) + I(year_built^4)", "ames", 0.5,
         errors = FALSE, as_r = "price ~ poly(year_built, 4)"),
  answer("y ~ x + z", "many", 0.5),
  answer("y ~ x + z + factor(k)", "many", 0.8, weights = "w"),
  answer("y ~ x + z", "many", 0.002, errors = FALSE),
  answer("stars ~ k + w", "many", 0.5, errors = FALSE)
)
writeLines(jsonlite::toJSON(answers, auto_unbox = TRUE, digits = I(17), pretty = TRUE),
           "tests/quantile_answers.json")
