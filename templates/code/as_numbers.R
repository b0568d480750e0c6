# Plain numbers, without names. A factor or a date is no number, though R would convert it to one.
as_numbers <- function(name, values) {
  if (is.data.frame(values)) values <- as.matrix(values)
  if (!is.numeric(values) && !is.logical(values)) stop(name, " must hold numbers")
  unname(unclass(values)) + 0
}
