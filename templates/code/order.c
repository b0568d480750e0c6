/* The rows' places, sorted by their codes. It is a Shell sort, which needs no memory. */
static void order(size_t size, const size_t *codes, size_t *places)
{
    for (size_t i = 0; i < size; i++) {
        places[i] = i;
    }
    for (size_t gap = size / 2; gap > 0; gap = gap == 2 ? 1 : gap * 5 / 11) {
        for (size_t i = gap; i < size; i++) {
            size_t place = places[i], j = i;
            for (; j >= gap && codes[places[j - gap]] > codes[place]; j -= gap) {
                places[j] = places[j - gap];
            }
            places[j] = place;
        }
    }
}
