/* Arrays of numbers that take only the bits that they need. */

typedef struct {
    const uint32_t *words; /* the lowest bit first, and one word to spare */
    uint32_t count, bits;
    float lowest, step; /* of the values that the numbers stand for */
} packed;

static inline uint32_t number_at(const packed *array, uint32_t place)
{
    uint64_t bit = (uint64_t)place * array->bits;
    const uint32_t *words = array->words + (bit >> 5);
    uint64_t both = words[0] | (uint64_t)words[1] << 32;
    return (uint32_t)(both >> (bit & 31) & (((uint64_t)1 << array->bits) - 1));
}

static inline float value_at(const packed *array, uint32_t place)
{
    return array->lowest + array->step * (float)number_at(array, place);
}

/* How many of the ascending numbers are at most `wanted`. */
static uint32_t count_up_to(const packed *array, uint32_t wanted)
{
    uint32_t low = 0, high = array->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (number_at(array, middle) <= wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The place of `wanted` among the ascending numbers, or -1. */
static int32_t place_of(const packed *array, uint32_t wanted)
{
    uint32_t count = count_up_to(array, wanted);
    return count && number_at(array, count - 1) == wanted ? (int32_t)count - 1 : -1;
}
