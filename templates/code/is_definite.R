# Whether a symmetric matrix is positive definite.
is_definite <- function(a) {
  all(is.finite(a)) && tryCatch(is.matrix(chol(a)), error = function(e) FALSE)
}
