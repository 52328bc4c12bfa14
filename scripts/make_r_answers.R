# Writes R's answers, and the tables that ship with R, for tests/inference/test_agreement_with_r.py.
# From the checkout: LC_COLLATE=C Rscript scripts/make_r_answers.R
suppressMessages({ library(car); library(sandwich); library(lmtest); library(jsonlite) })

shipped <- c("mtcars", "airquality", "ChickWeight", "warpbreaks", "ToothGrowth", "swiss",
             "longley", "npk")
for (name in shipped) {
  write.csv(get(name), sprintf("tests/r/%s.csv", name), row.names = FALSE, quote = FALSE, na = "")
}
read <- function(name) {
  folder <- if (name %in% shipped) "tests/r" else "src/plainfit/examples"
  read.csv(sprintf("%s/%s.csv", folder, name), na.strings = "")
}
quietly <- function(code) suppressMessages(suppressWarnings(code))
errors <- function(covariance) I(unname(sqrt(diag(covariance))))
f_and_p <- function(test) I(c(test$F[2], test$`Pr(>F)`[2]))

# `compact` is a model nested in this one. The hypotheses are b[k] = 1 and 2 b[k - 1] - b[k] = 0,
# for the last two of the coefficients that are estimated.
case <- function(table, formula, cluster, compact, weights = NULL) {
  d <- read(table)
  d <- d[complete.cases(d[all.vars(as.formula(formula))]), ]
  d$.w <- if (!is.null(weights)) d[[weights]]
  fit <- function(text) {
    call <- list(as.formula(text), data = d)
    do.call(lm, if (is.null(weights)) call else c(call, weights = list(d$.w)))
  }
  m <- fit(formula)
  small <- fit(compact)
  s <- summary(m)
  k <- m$rank
  h <- hatvalues(m)
  pinned <- any(h > 1 - 1e-10)
  aliased <- anyNA(coef(m))
  intercept <- attr(terms(m), "intercept") == 1
  several <- length(labels(terms(m))) > 1

  L <- matrix(0, 2, k)
  L[1, k] <- 1
  L[2, c(k - 1, k)] <- c(2, -1)
  hypothesis <- function(...) f_and_p(linearHypothesis(m, L, c(1, 0), singular.ok = TRUE, ...))
  clustered <- function(type) vcovCL(m, cluster = d[[cluster]], type = type)
  kinds <- if (pinned) c("HC0", "HC1") else c("HC0", "HC1", "HC2", "HC3")
  first <- anova(m)
  second <- quietly(Anova(m, type = 2))
  nested <- anova(small, m)
  shown <- unique(c(1, nrow(d), which.max(cooks.distance(m)), which.max(h * (h < 1 - 1e-10))))
  robust <- if (!pinned && !aliased) {
    V <- vcovHC(m, "HC3")
    slopes <- diag(k)[(1 + intercept):k, , drop = FALSE]
    list(
      hypothesis = hypothesis(vcov. = V),
      overall = f_and_p(linearHypothesis(m, slopes, vcov. = V)),
      anova = I(head(quietly(Anova(m, vcov. = V))$F, -1)),
      compare = if (all(names(coef(small)) %in% names(coef(m))) && is.null(small$offset)) {
        dropped <- diag(k)[!names(coef(m)) %in% names(coef(small)), , drop = FALSE]
        f_and_p(linearHypothesis(m, dropped, vcov. = V))
      }
    )
  }
  plain <- is.null(weights) && !aliased && intercept && is.null(m$offset)
  list(
    table = table, formula = formula, weights = weights, cluster = cluster, compact = compact,
    estimated = I(unname(!is.na(coef(m)))),
    coefficients = unname(cbind(coef(s), confint(m)[!is.na(coef(m)), ])),
    stats = list(
      n = nobs(m), df_residual = m$df.residual, sse = deviance(m), sigma = s$sigma,
      log_likelihood = c(logLik(m)), aic = AIC(m), bic = BIC(m),
      r2 = s$r.squared, adj_r2 = s$adj.r.squared, f = s$fstatistic[[1]],
      p_value = pf(s$fstatistic[[1]], s$fstatistic[[2]], s$fstatistic[[3]], lower.tail = FALSE)
    ),
    anova1 = unname(as.matrix(first[c("Df", "Sum Sq", "F value", "Pr(>F)")])),
    anova2 = unname(as.matrix(second[c(2, 1, 3, 4)])),
    hypothesis = hypothesis(),
    compare = I(c(nested$RSS, nested$Df[2], f_and_p(nested))),
    vcovHC = sapply(kinds, function(kind) errors(quietly(vcovHC(m, kind))), simplify = FALSE),
    vcovCL = list(HC0 = errors(clustered("HC0")), HC1 = errors(clustered("HC1"))),
    clustered_p = I(unname(
      coeftest(m, clustered("HC1"), df = length(unique(d[[cluster]])) - 1)[, 4]
    )),
    robust = robust,
    rows = unname(cbind(as.integer(rownames(d)), h, rstudent(m), cooks.distance(m))[shown, ]),
    bptest = if (plain) I(unname(unlist(bptest(m)[c("statistic", "p.value")]))),
    dwtest = if (plain) unname(dwtest(m, exact = FALSE)$statistic),
    vif = if (plain && several) {
      v <- as.matrix(quietly(vif(m)))
      unname(v[which.max(v[, ncol(v)]), 1])
    }
  )
}

cases <- list(
  case("mtcars", "mpg ~ wt", "carb", "mpg ~ 1"),
  case("mtcars", "mpg ~ wt + hp + qsec + drat", "carb", "mpg ~ I(wt + drat) + hp"),
  case("mtcars", "mpg ~ wt * factor(cyl)", "carb", "mpg ~ wt + cyl"),
  case("mtcars", "mpg ~ wt:factor(cyl) + hp", "carb", "mpg ~ wt"),
  case("mtcars", "mpg ~ 0 + wt + hp", "carb", "mpg ~ 0 + wt"),
  case("mtcars", "mpg ~ 0 + factor(cyl) + wt", "carb", "mpg ~ wt"),
  case("mtcars", "mpg ~ factor(cyl) * factor(gear) + wt", "carb", "mpg ~ factor(cyl) + wt"),
  case("mtcars", "mpg ~ wt + I(wt^2) + hp", "carb", "mpg ~ wt + hp", weights = "disp"),
  case("mtcars", "log(mpg) ~ poly(disp, 3) + am", "carb", "log(mpg) ~ disp"),
  case("mtcars", "mpg ~ wt * hp * am", "carb", "mpg ~ wt + hp + am"),
  case("mtcars", "mpg ~ wt + hp + I(wt + hp) + qsec", "carb", "mpg ~ I(wt + hp)"),
  case("airquality", "Ozone ~ Solar.R + Wind + Temp", "Month", "Ozone ~ Wind"),
  case("airquality", "log(Ozone) ~ Temp * factor(Month) + Solar.R", "Day", "log(Ozone) ~ Temp"),
  case("airquality", "Ozone ~ Wind:Temp + Solar.R", "Day", "Ozone ~ 1", weights = "Wind"),
  case("ChickWeight", "weight ~ Time * factor(Diet)", "Chick", "weight ~ Time"),
  case("ChickWeight", "weight ~ Time + Time:factor(Diet)", "Chick", "weight ~ 0 + offset(Time)"),
  case("ChickWeight", "log(weight) ~ factor(Diet) + factor(Chick) + Time", "Time",
       "log(weight) ~ factor(Diet) + Time"),
  case("warpbreaks", "breaks ~ wool * tension", "breaks", "breaks ~ wool + tension"),
  case("warpbreaks", "breaks ~ wool:tension", "breaks", "breaks ~ tension"),
  case("warpbreaks", "breaks ~ 0 + wool:tension", "breaks", "breaks ~ wool"),
  case("ToothGrowth", "len ~ supp / dose", "len", "len ~ supp + dose"),
  case("swiss", "Fertility ~ Agriculture + Examination + Education + Catholic", "Education",
       "Fertility ~ Education", weights = "Infant.Mortality"),
  case("longley", "Employed ~ GNP + Unemployed + Armed.Forces + Population", "Year",
       "Employed ~ GNP"),
  case("npk", "yield ~ factor(block) + N * P + K", "yield", "yield ~ factor(block)"),
  case("galton", "height ~ father + mother + sex", "family", "height ~ I(father + mother) + sex"),
  case("galton", "height ~ sex * midparent", "family", "height ~ sex", weights = "children"),
  case("galton", "height ~ father + sex + offset(mother)", "family", "height ~ offset(mother)"),
  case("ames", "price ~ bedrooms + area + garage_cars", "neighborhood", "price ~ area"),
  case("ames", "log(price) ~ neighborhood + log(area) + quality", "year_built",
       "log(price) ~ quality"),
  case("ames", "price ~ pool * building_type + area", "neighborhood", "price ~ area + pool"),
  case("ames", "price ~ area * building_type + factor(year_sold)", "neighborhood",
       "price ~ area", weights = "quality")
)
lines <- sapply(cases, toJSON, auto_unbox = TRUE, digits = I(13), null = "null", na = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "tests/r/answers.json")
