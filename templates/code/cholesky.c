/* The upper triangle R whose R'R is the matrix, with NaN unless that is positive definite. R may replace the matrix. */
static void cholesky(size_t size, const double *matrix, double *root)
{
    for (size_t j = 0; j < size; j++) {
        for (size_t k = j; k < size; k++) {
            double rest = matrix[j * size + k];
            for (size_t i = 0; i < j; i++) {
                rest -= root[i * size + j] * root[i * size + k];
            }
            root[k * size + j] = 0;
            root[j * size + k] = k > j ? rest / root[j * size + j] : rest > 0 ? sqrt(rest) : NAN;
        }
    }
}
