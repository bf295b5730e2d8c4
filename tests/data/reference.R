# Writes reference.json, the values that R gives, from the project's root:
#   Rscript tests/data/reference.R
# It needs sandwich, lmtest, robustbase, MASS and jsonlite. cars, LakeHuron and anscombe are R's
# own data sets; starsCYG is robustbase's, and phones and Animals are MASS's.
library(sandwich)
library(lmtest)

schools <- read.csv("examples/california.csv")
california <- list(x = schools$ratio, y = schools$score)
huron <- list(x = as.numeric(time(LakeHuron)), y = as.numeric(LakeHuron))
braking <- list(x = cars$speed, y = cars$dist)
samples <- list(
  california = california, huron = huron, cars = braking,
  weighted = c(braking, list(weights = 1 / cars$speed)),
  origin = c(braking, list(intercept = FALSE)),
  weighted_origin = c(braking, list(weights = 1 / cars$speed, intercept = FALSE))
)

test <- function(statistic, p) list(statistic = unname(statistic), p_value = unname(p))
n_r2 <- function(aux) {
  statistic <- nobs(aux) * summary(aux)$r.squared
  test(statistic, pchisq(statistic, aux$rank - 1, lower.tail = FALSE))
}

analyse <- function(s) {
  x <- s$x; y <- s$y; n <- length(x)
  w <- if (is.null(s$weights)) rep(1, n) else s$weights
  m <- if (isFALSE(s$intercept)) lm(y ~ 0 + x, weights = w) else lm(y ~ x, weights = w)
  e <- sqrt(w) * resid(m)
  d <- e - mean(e)
  jb <- n * (mean(d^3)^2 / mean(d^2)^3 / 6 + (mean(d^4) / mean(d^2)^2 - 3)^2 / 24)
  cubic <- lm(y ~ poly(x, 3), weights = w)
  b <- coef(cubic)[3:4]
  reset <- drop(b %*% solve(vcovHC(cubic, "HC3")[3:4, 3:4], b)) / 2
  bg <- bgtest(I(sqrt(w) * y) ~ 0 + I(sqrt(w) * model.matrix(m)), order = 1, fill = 0)
  largest <- max(abs(rstudent(m)))
  tests <- list(
    reset = test(reset, pf(reset, 2, n - 4, lower.tail = FALSE)),
    breusch_pagan = n_r2(lm(e^2 ~ x)), white = n_r2(lm(e^2 ~ poly(x, 2))),
    jarque_bera = test(jb, pchisq(jb, 2, lower.tail = FALSE)),
    outlier = test(largest, min(1, 2 * n * pt(-largest, m$df.residual - 1))),
    breusch_godfrey = test(bg$statistic, bg$p.value)
  )
  if (n == 50) {
    a <- anova(m, lm(y ~ factor(x), weights = w))
    tests$lack_of_fit <- test(a$F[2], a$`Pr(>F)`[2])
  }
  covariances <- list(
    classical = vcov(m), hc0 = vcovHC(m, "HC0"), hc1 = vcovHC(m, "HC1"), hc2 = vcovHC(m, "HC2"),
    hc3 = vcovHC(m, "HC3"), cluster = vcovCL(m, (seq_len(n) - 1) %% 7, type = "HC1"),
    newey_west = NeweyWest(m, lag = 4, prewhite = FALSE, adjust = TRUE)
  )
  new <- predict(m, data.frame(x = c(10, 30)), interval = "prediction", weights = c(2, 0.5))
  list(
    sample = s[intersect(names(s), c("x", "y", "weights", "intercept"))],
    std_errors = lapply(covariances, function(v) I(unname(sqrt(diag(v))))),
    statistics = list(
      r_squared = summary(m)$r.squared, adjusted_r_squared = summary(m)$adj.r.squared,
      correlation = cov.wt(cbind(x, y), w / sum(w), cor = TRUE)$cor[1, 2], ser = sigma(m),
      log_likelihood = as.numeric(logLik(m)), aic = AIC(m), bic = BIC(m)
    ),
    prediction = list(pi_lower = unname(new[, 2]), pi_upper = unname(new[, 3])),
    tests = tests, durbin_watson = sum(diff(e)^2) / sum(e^2),
    influence = lapply(list(
      leverage = hatvalues(m), studentized_residuals = rstudent(m),
      cooks_distance = cooks.distance(m), dffits = dffits(m), dfbetas_slope = dfbetas(m)[, "x"]
    ), function(v) unname(head(v, 10)))
  )
}

sets <- lapply(1:4, function(i) list(x = anscombe[[i]], y = anscombe[[i + 4]]))
resistant <- function(s, outliers = integer()) {
  set.seed(1)
  formula <- if (isFALSE(s$intercept)) y ~ 0 + x else y ~ x
  m <- robustbase::lmrob(formula, data.frame(s[c("x", "y")]), weights = s$weights)
  list(sample = s, coefficients = I(unname(coef(m))), outliers = I(outliers - 1))
}
stars <- robustbase::starsCYG
robust <- list(
  stars = resistant(list(x = stars$log.Te, y = stars$log.light), c(11, 20, 30, 34)),
  phones = resistant(list(x = MASS::phones$year, y = MASS::phones$calls), 15:20),
  animals = resistant(list(x = log(MASS::Animals$body), y = log(MASS::Animals$brain)), c(6, 16, 26)),
  cars = resistant(braking), weighted = resistant(samples$weighted), origin = resistant(samples$origin)
)
jsonlite::write_json(
  list(made_by = R.version.string, fits = lapply(samples, analyse), anscombe = sets, resistant = robust),
  "tests/data/reference.json", auto_unbox = TRUE, digits = I(17)
)
