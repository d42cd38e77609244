# Writes survival_calls.csv and survival_expected.csv, which the tests hold the
# package to. Run it in this folder: Rscript survival.R
# The committed files are from R 4.2.2 and survival 3.5-3.
library(survival)
set.seed(1)

# Repeat users, one to a group, with times rounded so that many are tied.
simulate <- function(name, users, step, timeout, patience) {
  group <- rep(seq_len(users) - 1, ceiling(exp(1 + rnorm(users))))
  needed <- 2000 * exp(0.5 * rnorm(users)[group + 1] + 0.5 * rnorm(length(group)))
  needed <- ceiling(needed / step) * step
  allowed <- pmin(timeout, ceiling(patience * rexp(length(group)) / step) * step)
  data.frame(sample = name, group, time = pmin(needed, allowed), done = as.integer(needed <= allowed))
}

expect <- function(calls) {
  independent <- survfit(Surv(time, done) ~ 1, calls)
  clustered <- survfit(Surv(time, done) ~ 1, calls, cluster = group, robust = TRUE)
  do.call(rbind, lapply(c(0.25, 0.5, 0.9, 0.95, 0.99), function(level) {
    # quantile() averages across a flat step, so read the curve itself.
    time <- independent$time[which(1 - independent$surv >= level - 1e-12)[1]]
    variance <- function(fit) {
      if (is.na(time)) return(0)
      with(summary(fit, times = time), (std.err / surv)^2)
    }
    data.frame(sample = calls$sample[1], level, percentile = ifelse(is.na(time), Inf, time),
               greenwood = variance(independent), clustered = variance(clustered))
  }))
}

samples <- list(
  simulate("some_censored", 128, 50, 12000, 30000),
  simulate("much_censored", 60, 250, 5000, 6000),
  simulate("none_censored", 40, 1, Inf, Inf)
)
write.csv(do.call(rbind, samples), "survival_calls.csv", row.names = FALSE, quote = FALSE)
write.csv(do.call(rbind, lapply(samples, expect)), "survival_expected.csv", row.names = FALSE, quote = FALSE)
