# The midpoint of the values that have half the weight on each side.
weighted_median <- function(values, weights) {
  sorted <- order(values)
  running <- cumsum(weights[sorted])
  half <- sum(weights) / 2
  low <- values[sorted[which.max(running >= half * (1 - 1e-14))]]
  high <- values[sorted[which.max(running > half * (1 + 1e-14))]]
  low / 2 + high / 2
}
