# Writes tests/r/group_answers.json: lm on each group's rows. Run it from the repository's root.

cases <- list(
  list(table = "ChickWeight", formula = "weight ~ Time", by = "Chick"),
  list(table = "airquality", formula = "log(Ozone) ~ Temp * Wind", by = "Month"),
  list(table = "ToothGrowth", formula = "len ~ poly(dose, 2)", by = "supp"),
  list(table = "warpbreaks", formula = "breaks ~ tension", by = "wool"),
  list(table = "mtcars", formula = "mpg ~ wt + offset(hp / 100)", by = "cyl", weights = "qsec")
)

answer <- function(case) {
  d <- read.csv(file.path("tests/r", paste0(case$table, ".csv")))
  d$w <- if (is.null(case$weights)) 1 else d[[case$weights]]
  case$groups <- unname(lapply(split(d, d[[case$by]]), function(rows) {
    model <- lm(as.formula(case$formula), rows, weights = w)
    found <- unname(coef(summary(model)))
    list(estimate = found[, 1], std_error = found[, 2], p_value = found[, 4],
         sigma = sigma(model), aic = AIC(model))
  }))
  case
}

jsonlite::write_json(lapply(cases, answer), "tests/r/group_answers.json",
                     auto_unbox = TRUE, digits = NA, na = "null")
