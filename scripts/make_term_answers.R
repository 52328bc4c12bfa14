# Writes car's type 3 tests and VIFs, and R's deletion measures, for
# tests/inference/test_terms_against_r.py. Run it from the project's folder.
suppressMessages({ library(car); library(sandwich) })
invisible(Sys.setlocale("LC_COLLATE", "C"))
quietly <- function(code) suppressMessages(suppressWarnings(code))

answer <- function(table, formula, weights = NULL) {
  folder <- if (table %in% c("ames", "galton")) "src/plainfit/examples" else "tests/r"
  d <- read.csv(sprintf("%s/%s.csv", folder, table), na.strings = "")
  d$.w <- if (is.null(weights)) 1 else d[[weights]]
  fit <- function(coding) {
    options(contrasts = c(coding, coding))
    do.call(lm, list(as.formula(formula), data = d, weights = d$.w))
  }
  m <- fit("contr.treatment")
  summed <- fit("contr.sum")
  terms <- labels(terms(m))
  aliased <- anyNA(coef(m))
  third <- function(...) quietly(Anova(summed, type = 3, ...))[terms, ]
  # car refuses empty cells. Dropping a term's sum-coded columns tests what is left to test.
  tests <- if (aliased) drop1(summed, terms, test = "F")[terms, ] else third()
  kept <- if (aliased) tests$`Sum of Sq` else tests$`Sum Sq`
  # With a term's columns last, those of them that are estimated are that same hypothesis.
  last <- function(term) {
    X <- model.matrix(summed)
    own <- attr(X, "assign") == term
    again <- lm(model.response(summed$model) ~ 0 + cbind(X[, !own], X[, own]), weights = weights(m))
    tested <- which(sort(own)[!is.na(coef(again))])
    L <- diag(again$rank)[tested, , drop = FALSE]
    tryCatch(linearHypothesis(again, L, vcov. = vcovHC(again, "HC1"), singular.ok = TRUE)$F[2],
             error = function(e) NA)
  }
  robust <- if (aliased) sapply(seq_along(terms), last) else third(vcov. = vcovHC(summed, "HC1"))$F
  h <- hatvalues(m)
  shown <- unique(c(1, length(h), which.max(abs(dffits(m))), which.max(h * (h < 1 - 1e-10))))
  c(list(
    table = table, formula = formula, aliased = aliased, df = I(tests$Df), sum_sq = I(kept),
    f = I(tests$`F value`), p_value = I(tests$`Pr(>F)`), robust_f = I(robust),
    vif = if (!aliased && length(terms) > 1) I(unname(as.matrix(quietly(vif(m)))[, 1])) else I(list()),
    rows = I(as.integer(names(h))[shown]), dffits = I(unname(dffits(m)[shown])),
    covratio = I(unname(covratio(m)[shown])), dfbetas = unname(dfbetas(m)[shown, , drop = FALSE])
  ), weights = weights)
}

answers <- list(
  answer("mtcars", "mpg ~ wt + hp + disp"),
  answer("mtcars", "mpg ~ factor(cyl) * factor(am)"),
  answer("mtcars", "log(mpg) ~ wt * factor(cyl) + hp", "carb"),
  answer("mtcars", "mpg ~ wt * I(am == 1) * I(vs == 1)"),
  answer("mtcars", "mpg ~ factor(cyl) / wt + qsec"),
  answer("mtcars", "mpg ~ factor(am) / factor(cyl)"),
  answer("mtcars", "mpg ~ 0 + factor(cyl) * factor(am)"),
  answer("mtcars", "mpg ~ poly(hp, 2) * factor(am) + wt"),
  answer("mtcars", "mpg ~ wt * hp + I(wt^2)"),
  answer("warpbreaks", "log(breaks) ~ wool * tension"),
  answer("ToothGrowth", "len ~ supp * factor(dose)", "dose"),
  answer("npk", "yield ~ factor(N) * factor(P) * factor(K)"),
  answer("airquality", "log(Ozone) ~ Temp * factor(Month) + Wind"),
  answer("ChickWeight", "log(weight) ~ Time * factor(Diet)"),
  answer("swiss", "Fertility ~ Agriculture * I(Catholic > 50) + Education"),
  answer("longley", "Employed ~ GNP + Unemployed + Population + Year"),
  answer("galton", "height ~ sex * father * mother"),
  answer("ames", "log(price) ~ log(area) * building_type + neighborhood", "quality"),
  answer("ames", "price ~ year_built * building_type + pool * area"),
  # These have empty cells.
  answer("mtcars", "mpg ~ factor(cyl) * factor(gear)"),
  answer("mtcars", "log(mpg) ~ factor(cyl) * factor(vs) + wt", "carb"),
  answer("mtcars", "mpg ~ factor(gear) * factor(am)"),
  answer("ames", "log(price) ~ building_type * factor(bathrooms) + log(area)"),
  answer("ames", "log(price) ~ building_type * pool")
)
jsonlite::write_json(answers, "tests/r/term_answers.json", auto_unbox = TRUE, digits = I(13), na = "null")
