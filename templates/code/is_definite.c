/* Whether a symmetric matrix is positive definite. */
static int is_definite(size_t size, const double *matrix)
{
    double *root = calloc(size * size, sizeof *root);
    if (!root) {
        return 0;
    }
    cholesky(size, matrix, root);
    int has_root = isfinite(root[size * size - 1]);
    free(root);
    return has_root;
}
