# For each label, the sum of its values, or of its rows of a matrix.
sums_by_label <- function(codes, values, count) {
  sums <- matrix(0, count, NCOL(values))
  sums[sort(unique(codes)), ] <- rowsum(values, codes)
  if (is.matrix(values)) sums else c(sums)
}
