# Writes the answers of leaps and boot for tests/estimators/test_subsets_r.py.
# Run it from the project's folder.
suppressMessages({ library(leaps); library(boot) })
invisible(Sys.setlocale("LC_COLLATE", "C"))

table_of <- function(name) na.omit(read.csv(sprintf("tests/r/%s.csv", name)))

searched <- function(formula, table, method, weights = NULL, intercept = TRUE) {
  d <- table_of(table)
  frame <- model.frame(as.formula(formula), d)
  x <- model.matrix(as.formula(formula), frame)
  x <- x[, colnames(x) != "(Intercept)"]
  w <- if (is.null(weights)) rep(1, nrow(d)) else d[[weights]]
  found <- summary(regsubsets(
    x, model.response(frame), weights = w, nvmax = ncol(x), method = method, intercept = intercept
  ))
  labels <- attr(terms(frame), "term.labels")
  c(list(
    formula = formula, table = table, method = sub("exhaustive", "best", method),
    terms = lapply(seq_len(ncol(x)), function(k) I(labels[found$which[k, colnames(x)]])),
    rss = found$rss, r2 = found$rsq, adj_r2 = found$adjr2, cp = found$cp, bic = found$bic
  ), weights = weights)
}
searches <- list()
for (method in c("exhaustive", "forward", "backward")) searches <- c(searches, list(
  searched("Salary ~ .", "Hitters", method),
  searched("mpg ~ cyl + disp + hp + drat + wt + qsec + vs + am + gear", "mtcars", method, "carb"),
  searched("mpg ~ 0 + cyl + disp + hp + drat + wt + qsec", "mtcars", method, intercept = FALSE),
  searched("Employed ~ GNP + Unemployed + Population + Year + Armed.Forces", "longley", method),
  searched("Ozone ~ Wind + Temp + I(Temp^2) + I(Temp^3) + I(Wind^2) + Day", "airquality", method)
))

# ISLR's lab on selection: best subsets again in each training fold. Rows are dealt in turn.
hitters <- table_of("Hitters")
fold <- seq_len(nrow(hitters)) %% 10
x <- model.matrix(Salary ~ ., hitters)
squares <- sapply(0:9, function(k) {
  found <- regsubsets(Salary ~ ., hitters[fold != k, ], nvmax = 19)
  sapply(1:19, function(size) {
    b <- coef(found, size)
    sum((hitters$Salary - x[, names(b)] %*% b)[fold == k]^2)
  })
})

# Its lab on resampling.
auto <- table_of("Auto")
set.seed(1)
train <- sample(392, 196)
curve <- function(degree) as.formula(sprintf("mpg ~ poly(horsepower, %d)", degree))
missed <- function(degree, rows) (auto$mpg - predict(lm(curve(degree), auto[rows, ]), auto))[-rows]^2
in_turn <- seq_len(392) %% 10
slopes <- boot(auto, function(d, rows) coef(lm(mpg ~ horsepower, d[rows, ])), 10000)

jsonlite::write_json(list(
  searches = searches,
  hitters_cv = rowSums(squares) / nrow(hitters),
  auto = list(
    train = train,
    validation = sapply(1:3, function(degree) mean(missed(degree, train))),
    leave_one_out = sapply(1:5, function(k) cv.glm(auto, glm(curve(k), data = auto))$delta[1]),
    ten_folds = sapply(1:5, function(degree) {
      mean(unlist(lapply(0:9, function(k) missed(degree, which(in_turn != k)))))
    }),
    bootstrap = apply(slopes$t, 2, sd)
  )
), "tests/r/subset_answers.json", auto_unbox = TRUE, digits = I(15))
