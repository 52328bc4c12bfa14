# Writes R's row measures and test statistics for the bundled tables, for tests/checks/test_checks_r.py.
# From the checkout: LC_COLLATE=C Rscript scripts/make_check_answers.R
suppressMessages({ library(car); library(lmtest); library(jsonlite) })

read <- function(name) read.csv(sprintf("src/plainfit/examples/%s.csv", name), na.strings = "")
tables <- list(ames = read("ames"), galton = read("galton"))

case <- function(table, formula, weights = NULL, where = NULL, powers = NULL) {
  d <- tables[[table]]
  d$.w <- if (is.null(weights)) 1 else d[[weights]]
  if (!is.null(where)) d <- d[which(eval(parse(text = where), d)), ]
  m <- lm(as.formula(formula), d, weights = .w)
  d <- d[names(resid(m)), ]
  h <- hatvalues(m)
  shown <- unique(c(1, nrow(d), which.max(cooks.distance(m)), which.max(h * (h < 1))))

  # A weighted fit is checked as the plain fit of its rows times the roots of their weights.
  root <- sqrt(d$.w)
  X <- unname(model.matrix(m)[, !is.na(coef(m)), drop = FALSE] * root)
  e <- unname(resid(m) * root)
  Z <- cbind(1, X)
  Z <- Z[, qr(Z)$pivot[seq_len(qr(Z)$rank)]][, -1]
  # bptest would also ignore an offset.
  plain <- is.null(weights) && is.null(m$offset) && !anyNA(coef(m))
  bp <- if (plain && attr(terms(m), "intercept")) bptest(lm(as.formula(formula), d)) else
    bptest(e ~ 0 + X, varformula = ~Z)
  dw <- dwtest(e ~ 0 + X, alternative = "two.sided", exact = FALSE)
  centred <- e - mean(e)
  jb <- length(e) / 6 * (mean(centred^3)^2 / mean(centred^2)^3 +
    (mean(centred^4) / mean(centred^2)^2 - 3)^2 / 4)
  outlier <- outlierTest(m, cutoff = Inf, n.max = Inf, order = FALSE)
  worst <- which.max(abs(outlier$rstudent))
  vifs <- if (length(labels(terms(m))) > 1 && !anyNA(coef(m))) {
    v <- as.matrix(suppressMessages(suppressWarnings(vif(m))))
    v[which.max(v[, ncol(v)]), 1]
  }
  added <- sapply(powers, function(p) anova(m, update(m, paste(". ~ . +", p)))$F[2])
  d$.f <- fitted(m) - if (is.null(m$offset)) 0 else m$offset
  reset <- if (plain) resettest(lm(as.formula(formula), d))$statistic else
    anova(m, update(m, . ~ . + I(.f^2) + I(.f^3)))$F[2]

  list(
    table = table, formula = formula, weights = weights, where = where,
    rows = data.frame(
      row = as.integer(rownames(d)), fitted = fitted(m), residual = resid(m), leverage = h,
      studentized = rstudent(m), cooks_d = cooks.distance(m), loo_residual = resid(m) / (1 - h),
      row.names = NULL
    )[shown, ],
    linearity = I(unname(c(unlist(added), reset))),
    independence = unname(c(dw$statistic, dw$p.value)),
    constant_variance = unname(c(bp$statistic, bp$p.value)),
    normality = c(jb, pchisq(jb, 2, lower.tail = FALSE)),
    influence = unname(c(outlier$rstudent[worst], min(1, outlier$bonf.p[worst]))),
    collinearity = unname(vifs)
  )
}

cases <- list(
  case("galton", "height ~ father + mother + sex", powers = c("I(father^2)", "I(mother^2)")),
  case("galton", "height ~ father + sex", weights = "children", powers = "I(father^2)"),
  case("galton", "height ~ 0 + father + mother", powers = c("I(father^2)", "I(mother^2)")),
  case("galton", "height ~ father + sex + offset(mother)", powers = "I(father^2)"),
  case("galton", "height ~ poly(father, 2) + sex", powers = "I(father^3)"),
  case("galton", "height ~ sex + sex:father", powers = "I(father^2)"),
  case("galton", "height ~ family + sex"),
  case("ames", "price ~ area", powers = "I(area^2)"),
  case("ames", "price ~ area + I(area^2) + quality", powers = c("I(area^3)", "I(quality^2)")),
  case("ames", "log(price) ~ log(area) + garage_cars + neighborhood + building_type",
       powers = c("I(log(area)^2)", "I(garage_cars^2)")),
  case("ames", "price ~ area + neighborhood", weights = "quality", where = "bedrooms > 2",
       powers = "I(area^2)"),
  case("ames", "price ~ area * building_type", powers = "I(area^2)"),
  case("ames", "price ~ pool * building_type + year_built", powers = "I(year_built^2)")
)
lines <- sapply(cases, toJSON, auto_unbox = TRUE, digits = I(13), null = "null", na = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "tests/check_answers.json")
