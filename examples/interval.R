# Reproduces the ratio of a percentile of total time, and its 95% interval, from an export:
#
#   tailgate export support-bot --phase 2 --format csv > calls.csv
#   Rscript interval.R calls.csv control concise 0.95
#   tailgate compare calls.csv --per call --primary total.p95
#
# It is for two arms in one phase, and follows docs/statistics.md. It leaves out what a report does for
# slow spells, tied times, pairs, an excess of errors, and arms whose sizes differ. A fifth argument
# replaces 1.96 with a live report's critical value.
library(survival)
library(digest)
args <- commandArgs(trailingOnly = TRUE)
arms <- args[2:3]
p <- as.numeric(args[4])
z <- if (length(args) > 4) as.numeric(args[5]) else qnorm(0.975)

calls <- read.csv(args[1], colClasses = c(id = "character", unit = "character", turn = "character", arm = "character"))
calls <- subset(calls, arm %in% arms & phase == max(phase) & !as.logical(preview) & (attempt == 0 | unit != ""))
key <- with(calls, ifelse(unit != "", unit, ifelse(turn != "", turn, id)))
calls$group <- factor(strtoi(substring(getVDigest("xxhash64")(key, serialize = FALSE), 15), 16) %% 128, 0:127)
calls$hung <- with(calls, deadline %in% c("first_token", "idle") | ending == "timeout" & deadline %in% c("", NA) &
                     (is.na(total_ms) | as.logical(streamed) & is.na(ttft_ms)))
calls$time <- with(calls, ifelse(hung, max(total_ms, timeout_ms, na.rm = TRUE), total_ms))
calls$done <- calls$ending == "ok"
calls$timed <- calls$ending %in% c("ok", "timeout", "abandoned")

bin <- function(x, each) each * floor(log2(x)) + floor(each * (x / 2^floor(log2(x)) - 1))
curve <- function(d) survfit(Surv(time, done) ~ 1, d[d$timed, ])
at <- function(fit, level) fit$time[which(1 - fit$surv >= level - 1e-10)[1]] # NA is beyond what was observed
beyond <- function(fit, time) c(1, fit$surv)[findInterval(time, fit$time) + 1]
by_group <- function(x, d) tapply(x, d$group, sum, default = 0)
sides <- lapply(arms, function(name) calls[calls$arm == name, ])
fits <- lapply(sides, curve)

# Each group's influence, and the variance that independent calls would have, at the nearest edge of a band.
influence <- function(d, level) {
  d <- d[d$timed, ]
  d$time <- bin(d$time * 1e6, 16)
  fit <- curve(d)
  last <- which.min(abs(qlogis(1 - fit$surv) - qlogis(level)))
  passed <- fit$n.risk - fit$n.event
  v <- cumsum(fit$n.event / fit$n.risk / passed)
  i <- match(d$time, fit$time)
  list(u = by_group(ifelse(d$done & i <= last, 1 / passed[i], 0) - v[pmin(i, last)], d), v = v[last], share = by_group(d$timed, d) / nrow(d))
}

# Strata of request size, and how much likelier each call's stratum is to outlast the percentile.
sized <- !anyNA(calls$request_bytes) && min(sapply(sides, nrow)) >= 600
if (sized) {
  cuts <- c(0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995)
  place <- (rank(bin(pmax(calls$request_bytes, 1), 4)) - 0.5) / nrow(calls)
  calls$stratum <- findInterval(place, cuts[pmin(cuts, 1 - cuts) * nrow(calls) >= 50], left.open = TRUE)
}
risk <- function(level) {
  outlast <- ave(seq_len(nrow(calls)), calls$arm, calls$stratum, FUN = function(i)
    beyond(curve(calls[i, ]), at(fits[[match(calls$arm[i[1]], arms)]], level)))
  (ave(outlast, calls$stratum) - mean(outlast)) / (1 - level)
}

estimate <- function(side, adjusted) {
  d <- sides[[side]]
  fit <- fits[[side]]
  own <- calls$arm == arms[side]
  parts <- lapply(c(p, max(0.5, 1 - 3 * (1 - p))), function(level) {
    part <- influence(d, level)
    part$h <- if (adjusted) risk(level) else numeric(nrow(calls))
    part$u <- part$u + by_group(part$h[own] - mean(part$h[own]), d) / nrow(d)
    part$effect <- max(sum((part$u / (1 - part$share))^2) / part$v, !adjusted)
    part
  })
  h <- parts[[1]]$h
  effect <- max(parts[[1]]$effect, sqrt(parts[[1]]$effect * parts[[2]]$effect), 1 - mean(h^2) * (1 - p) / p)
  i <- match(at(fit, p), fit$time)
  n <- min(fit$n, (1 - fit$surv[i]) / fit$surv[i] / fit$std.err[i]^2) / effect
  n_high <- min(n, fit$n.risk[i] / c(1, fit$surv)[i] / effect)
  level <- p - (1 - p) * mean(h[own])
  t <- qt(pnorm(z), sum(parts[[1]]$share > 0) - 1)
  limit <- function(n, t) at(fit, qbeta(pnorm(t), n * level + 0.5, n * (1 - level) + 0.5))
  step <- min(0.05, 0.4 * (1 - p))
  list(log = log(c(at(fit, level), limit(n, -t), limit(n_high, t))), n = n, t = t, u = parts[[1]]$u,
       k = (1 - p) * log(at(fit, p + step) / at(fit, p - step)) / (2 * step),
       shared = by_group(h, calls) / nrow(calls))
}

e <- lapply(1:2, estimate, adjusted = FALSE)
if (sized) {
  adjusted <- lapply(1:2, estimate, adjusted = TRUE)
  variance <- function(e) 1 / e[[1]]$n + 1 / e[[2]]$n
  if (variance(e) > 1.05 * variance(adjusted)) e <- adjusted
}
a <- e[[1]]
b <- e[[2]]
shared <- a$shared * (b$k - a$k)
extra <- max(a$t, b$t)^2 * max(0, sum(shared * (shared + 2 * (a$k * a$u - b$k * b$u))), na.rm = TRUE)
gap <- b$log[1] - a$log[1]
low <- gap - sqrt((b$log[1] - b$log[2])^2 + (a$log[3] - a$log[1])^2 + extra) - log1p(1 / 512)
high <- gap + sqrt((b$log[3] - b$log[1])^2 + (a$log[1] - a$log[2])^2 + extra) + log1p(1 / 512)
cat(sprintf("ratio %.4f low %.4f high %.4f\n", exp(gap), exp(low), exp(high)))
