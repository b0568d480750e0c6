"""Exact algebra under the facts of a model: signs, logarithms, sums and equality."""
