# Writes the answers of emmeans and marginaleffects for tests/effects/test_effects_r.py.
# Run it from the project's folder.
suppressMessages({
  library(emmeans)
  library(marginaleffects)
  library(sandwich)
  library(splines)
})
invisible(Sys.setlocale("LC_COLLATE", "C"))
emm_options(msg.interaction = FALSE, msg.nesting = FALSE, rg.limit = 1e6)
options(marginaleffects_safe = FALSE)

table_of <- function(table) {
  is_example <- table %in% c("ames", "galton")
  folder <- if (is_example) "src/plainfit/examples" else "tests/r"
  read.csv(sprintf("%s/%s.csv", folder, table), stringsAsFactors = TRUE)
}

# Each question is the arguments of one call of means() or effects().
answer <- function(formula, table, means = list(), effects = list(), arguments = list(), peer = NULL) {
  d <- table_of(table)
  if (!is.null(arguments$where)) d <- droplevels(d[eval(parse(text = arguments$where), d), ])
  d <- d[complete.cases(d[intersect(all.vars(as.formula(gsub("\\|.*", "", formula))), names(d))]), ]
  d$.w <- if (is.null(arguments$weights)) 1 else d[[arguments$weights]]
  f <- as.formula(formula)
  model <- if (!is.null(peer)) eval(peer) else lm(f, d, weights = .w)
  df <- if (inherits(model, "fixest")) fixest::degrees_freedom(model, "t") else nrow(d) - sum(!is.na(coef(model)))
  covariance <- vcov(model, complete = FALSE)
  if (inherits(model, "lm") && !is.null(arguments$cluster)) {
    covariance <- vcovCL(model, d[[arguments$cluster]], type = "HC1")
    df <- length(unique(d[[arguments$cluster]])) - 1
  } else if (inherits(model, "lm") && !is.null(arguments$std_errors)) {
    covariance <- vcovHC(model, arguments$std_errors)
  }

  of_means <- function(question) {
    at <- if (is.null(question$at)) list() else question$at
    grid <- ref_grid(model, data = d, at = at, vcov. = covariance, df = df, nesting = NULL)
    found <- emmeans(grid, question$name, by = question$by)
    if (isTRUE(question$pairs)) found <- pairs(found)
    s <- summary(found, infer = TRUE, df = df)
    columns <- c(attr(s, "estName"), "SE", "p.value", attr(s, "clNames"))
    list(arguments = question, figures = do.call(cbind, lapply(columns, function(name) s[[name]])))
  }
  of_effects <- function(question) {
    rows <- d
    for (name in names(question$at)) rows[[name]][] <- question$at[[name]]
    by <- if (is.null(question$by)) TRUE else question$by
    parts <- lapply(question$names, function(name) {
      s <- suppressWarnings(avg_slopes(
        model, variables = name, newdata = rows, by = by, vcov = covariance, df = df,
        eps = if (is.numeric(d[[name]])) 1e-5 * sd(d[[name]]), numderiv = list("fdcenter", eps = 1)
      ))
      s <- as.data.frame(s)
      s[c(question$by, "term", "contrast", "estimate", "std.error", "p.value", "conf.low", "conf.high")]
    })
    question$names <- I(question$names)
    list(arguments = question, rows = do.call(rbind, parts))
  }
  list(
    formula = formula, table = table, arguments = arguments,
    means = lapply(means, of_means), effects = lapply(effects, of_effects)
  )
}

both <- function(name, ...) list(list(name = name, ...), list(name = name, ..., pairs = TRUE))
slopes <- function(names, ...) list(list(names = names, ...))

answers <- list(
  answer("breaks ~ wool * tension", "warpbreaks",
    c(both("tension"), both("tension", by = "wool")), c(slopes(c("wool", "tension")), slopes("tension", by = "wool"))),
  answer("breaks ~ wool * tension", "warpbreaks", c(both("tension"), both("wool", by = "tension")),
    slopes(c("wool", "tension")), list(where = "breaks > 17", std_errors = "HC3")),
  answer("log(breaks) ~ wool + tension", "warpbreaks", both("tension"), slopes(c("wool", "tension"))),
  answer("len ~ supp * factor(dose)", "ToothGrowth", both("dose", by = "supp"), slopes("supp", by = "dose")),
  answer("len ~ supp * log(dose)", "ToothGrowth",
    c(both("supp"), both("supp", by = "dose", at = list(dose = c(0.5, 2)))),
    c(slopes("dose", by = "supp"), slopes(c("dose", "supp"), at = list(dose = 1.5)))),
  answer("yield ~ factor(block) + N * P + K", "npk", c(both("N"), both("block")), slopes(c("N", "P", "K"))),
  answer("mpg ~ wt * hp + am", "mtcars", both("am"), c(slopes(c("wt", "hp", "am")), slopes("wt", by = "cyl"))),
  answer("mpg ~ poly(hp, 3) + wt + I(wt^2)", "mtcars", both("hp", at = list(hp = c(100, 150, 250))),
    slopes(c("hp", "wt")), list(weights = "carb")),
  # No car has 8 cylinders and 4 gears.
  answer("mpg ~ factor(cyl) * factor(gear) + wt", "mtcars",
    c(both("cyl"), both("cyl", by = "gear")), slopes("wt")),
  answer("mpg ~ 0 + factor(cyl) + wt:factor(cyl)", "mtcars", both("cyl"), slopes("wt", by = "cyl"), list(std_errors = "HC1")),
  answer("sqrt(Ozone) ~ ns(Temp, 3) * Wind + factor(Month)", "airquality", both("Month"), slopes(c("Temp", "Wind"))),
  answer("log(Ozone) ~ bs(Temp, 5) + log(Solar.R) + I(1/Wind)", "airquality",
    both("Temp", at = list(Temp = c(65, 80, 90))), slopes(c("Solar.R", "Wind")), list(std_errors = "HC2")),
  answer("weight ~ poly(Time, 2) * factor(Diet)", "ChickWeight", both("Diet", at = list(Time = 20)),
    slopes("Time", by = "Diet"), list(std_errors = "HC3")),
  answer("log(weight) ~ ns(Time, 3) + factor(Diet)", "ChickWeight", both("Time", at = list(Time = c(2, 10, 20))),
    slopes("Time"), list(cluster = "Chick")),
  answer("Fertility ~ Agriculture * Education * Catholic", "swiss", list(list(name = "Education")),
    slopes(c("Agriculture", "Education", "Catholic"), at = list(Catholic = 50))),
  answer("lwage ~ educ * black + exper + I(exper^2) + south * smsa", "card", both("black", by = "south"),
    c(slopes(c("educ", "exper", "black", "south")), slopes("educ", by = "black")), list(weights = "weight", std_errors = "HC1")),
  answer("height ~ sex * (father + mother)", "galton", both("sex"), slopes(c("sex", "father", "mother")), list(cluster = "family")),
  answer("log(price) ~ ns(area, 4) + building_type * year_built + neighborhood", "ames",
    c(both("neighborhood"), both("building_type")), slopes(c("area", "year_built", "building_type"))),
  # Some types of building never have a pool.
  answer("price ~ building_type * pool + area", "ames", c(both("building_type"), both("pool", by = "building_type")), slopes("area")),
  answer("log10(price) ~ log(area) * building_type + offset(log10(lot_area))", "ames", both("building_type"),
    slopes(c("area", "building_type")), list(weights = "quality")),
  answer("mpg ~ wt * factor(cyl) + hp", "mtcars", both("cyl"), slopes(c("wt", "hp")), list(loss = "huber"),
    quote(MASS::rlm(f, d, acc = 1e-13, maxit = 5000))),
  answer("invest ~ value * capital | firm + year", "Grunfeld", list(), slopes(c("value", "capital")), list(),
    quote(fixest::feols(f, d, vcov = "iid"))),
  answer("weight ~ Time + I(Time^2) | Chick", "ChickWeight", list(), slopes("Time", by = "Diet"), list(cluster = "Chick"),
    quote(fixest::feols(f, d, vcov = ~Chick))),
  answer("lwage ~ exper + I(exper^2) + black * south | educ ~ nearc4", "card", list(), slopes(c("exper", "black")),
    list(std_errors = "HC1"), quote(fixest::feols(f, d, vcov = "hetero")))
)
jsonlite::write_json(answers, "tests/r/effect_answers.json", auto_unbox = TRUE, digits = I(10), na = "null")
