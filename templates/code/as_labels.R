# A factor keeps its levels. Other labels are sorted, whatever the locale.
as_labels <- function(name, values) {
  if (anyNA(values)) stop(name, " has a missing label")
  if (is.factor(values)) values else factor(match(values, sort(unique(values), method = "radix")))
}
