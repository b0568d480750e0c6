# A known array in its shape. A lone number stands for every entry.
by_position <- function(name, values, shape) {
  fits <- length(values) == 1 || identical(as.numeric(dim(as.array(values))), as.numeric(shape))
  if (!fits || !is.null(names(values)) || !is.null(dimnames(values))) {
    stop("the constant ", name, " must have no names, and the shape ", paste(shape, collapse = " by "))
  }
  if (length(shape) == 1) rep_len(as_numbers(name, values), shape) else array(as_numbers(name, values), shape)
}
