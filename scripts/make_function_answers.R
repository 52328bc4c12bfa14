# Writes lm's answers for tests/formula/test_functions.py. Run it from the project's folder.
library(splines)
invisible(Sys.setlocale("LC_COLLATE", "C"))

# R's functions learn before rows are left out, so the rows are chosen first.
air <- na.omit(read.csv("tests/r/airquality.csv"))
inside <- data.frame(
  Solar.R = c(50, 200, 310), Wind = c(4, 9.7, 15), Temp = c(60, 79, 91), Month = c(5, 7, 9)
)
beyond <- rbind(inside, list(c(1, 600), c(0.5, 40), c(20, 130), c(6, 8)))

answer <- function(formula, in_r = formula, new = beyond, where = NULL, rows = air) {
  model <- lm(as.formula(in_r), rows)
  stopifnot(!anyNA(coef(model)))
  found <- summary(model)$coefficients
  c(list(
    formula = formula, estimates = I(unname(found[, 1])), std_errors = I(unname(found[, 2])),
    levels = I(as.character(unlist(model$xlevels))),
    new = new, predictions = I(unname(suppressWarnings(predict(model, new))))
  ), where = where)
}
with_numbers <- function(text, ...) do.call(sprintf, c(text, lapply(list(...), format, digits = 17)))
whole <- read.csv("tests/r/airquality.csv")

answers <- c(
  lapply(sprintf("Ozone ~ ns(Wind, %d)", c(1:6, 9)), answer),
  lapply(sprintf("Ozone ~ bs(Solar.R, %d)", c(3, 4, 7)), answer),
  lapply(c(
    "Ozone ~ ns(Temp, df = 3) * ns(Wind, 2) + ns(log(Solar.R), 3)",
    "Ozone ~ ns(Temp, 2) * factor(Month)",
    "Ozone ~ ns(Temp, knots = c(85, 70))",
    "Ozone ~ ns(Temp, knots = 75, Boundary.knots = c(65, 90))",
    "Ozone ~ ns(Temp, 4, Boundary.knots = c(65, 90))",
    "Ozone ~ bs(Temp)",
    "Ozone ~ bs(Temp, knots = c(70, 80, 85), Boundary.knots = c(50, 100))",
    "Ozone ~ bs(Wind, 4, degree = 1)",
    "Ozone ~ bs(Wind, knots = c(8, 12), degree = 2)",
    "Ozone ~ bs(Wind, 7, degree = 5)",
    "Ozone ~ pmin(Temp, 80) + pmax(Wind, 8, Month)",
    "Ozone ~ ifelse(Temp > 80, Wind, 0) + ifelse(Wind > 10, 'windy', 'calm')",
    "Ozone ~ round(Wind) + round(Temp, -1) + floor(Solar.R / 50) + ceiling(sqrt(Wind))",
    "Ozone ~ log(Wind, 10) + log(Temp, base = 3) + as.numeric(Month > 7)",
    "Ozone ~ sin(2 * pi * Month / 12) + cos(pi * Wind / 7)",
    "Ozone ~ Wind + relevel(factor(Month), ref = '7')"
  ), answer),
  list(
    answer("Ozone ~ clip(Temp, 65, Inf) + clip(Wind, 5, 15)", "Ozone ~ pmax(Temp, 65) + pmin(pmax(Wind, 5), 15)"),
    answer(
      "Ozone ~ scale(clip(Wind, -Inf, quantile(Wind, 0.93)))",
      with_numbers("Ozone ~ scale(pmin(Wind, %s))", quantile(air$Wind, 0.93))
    ),
    answer(
      "Ozone ~ I((Temp - min(Temp)) / max(Wind)) + I(Wind > median(Wind))",
      with_numbers("Ozone ~ I((Temp - %s) / %s) + as.numeric(Wind > %s)", min(air$Temp), max(air$Wind), median(air$Wind))
    ),
    answer(
      "Ozone ~ ns(Wind, 3)", where = "Temp < quantile(Temp, 0.8) and Wind > min(Wind)",
      rows = na.omit(subset(whole, Temp < quantile(Temp, 0.8) & Wind > min(Wind), c(Ozone, Wind)))
    ),
    local({
      rows <- subset(whole, !is.na(Ozone))
      rows$Solar.R[is.na(rows$Solar.R)] <- median(rows$Solar.R, na.rm = TRUE)
      answer("Ozone ~ ns(fill(Solar.R, median(Solar.R)), 3)", "Ozone ~ ns(Solar.R, 3)", where = "Day > 0", rows = rows)
    }),
    answer(
      "Ozone ~ Wind * C(Month, Sum) + C(Temp > 80, contr.sum)",
      "Ozone ~ Wind * C(factor(Month), contr.sum) + C(factor(Temp > 80), contr.sum)"
    ),
    answer("Ozone ~ cut(Wind, 4)", new = air[c("Wind", "Temp")]),
    answer("Ozone ~ cut(Temp, 5, right = FALSE)", new = air[c("Wind", "Temp")])
  )
)
jsonlite::write_json(answers, "tests/r/function_answers.json", digits = I(15), auto_unbox = TRUE, dataframe = "columns")
