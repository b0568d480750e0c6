/* The inverse of a positive-definite matrix, by Gauss-Jordan elimination. */
static void inverse(size_t size, const double *matrix, double *out)
{
    memcpy(out, matrix, size * size * sizeof *out);
    for (size_t j = 0; j < size; j++) {
        double pivot = out[j * size + j];
        out[j * size + j] = 1;
        for (size_t k = 0; k < size; k++) {
            out[j * size + k] /= pivot;
        }
        for (size_t i = 0; i < size; i++) {
            if (i == j) {
                continue;
            }
            double multiple = out[i * size + j];
            out[i * size + j] = 0;
            for (size_t k = 0; k < size; k++) {
                out[i * size + k] -= multiple * out[j * size + k];
            }
        }
    }
}
