static int by_first(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The midpoint of the values that have half the weight on each side. Without weights, each value has 1. */
static double weighted_median(size_t size, const double *values, const double *weights)
{
    double (*pairs)[2] = calloc(size, sizeof *pairs);
    double half = 0, running = 0, low = NAN, high = NAN;
    size_t count = 0;
    for (size_t i = 0; pairs && i < size; i++) {
        if (!weights || weights[i] > 0) {
            pairs[count][0] = values[i];
            pairs[count][1] = weights ? weights[i] : 1;
            half += pairs[count++][1] / 2;
        }
    }
    if (count) {
        qsort(pairs, count, sizeof *pairs, by_first);
    }
    for (size_t i = 0; i < count && running <= half * (1 + 1e-14); i++) {
        low = running < half * (1 - 1e-14) ? pairs[i][0] : low;
        high = pairs[i][0];
        running += pairs[i][1];
    }
    free(pairs);
    return low / 2 + high / 2;
}
