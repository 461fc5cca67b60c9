/* Unicode's properties, and normalisation to NFKC as a stream. */

enum {
    IS_LETTER = 1, /* or a number */
    IS_MARK = 2,
    IS_SIGN = 4,
    IS_DIGIT = 8,
    IS_UNSPACED = 16,
    IS_INVISIBLE = 32,
    IS_OPTIONAL = 64,
    IS_IN_RUN = 128 /* counts in a run of marks */
};

/* Hangul syllables are made of their letters by arithmetic. */
enum { SYLLABLE = 0xAC00, LEAD = 0x1100, VOWEL = 0x1161, TAIL = 0x11A7 };
enum { LEADS = 19, VOWELS = 21, TAILS = 28, SYLLABLES = LEADS * VOWELS * TAILS };

enum { LONGEST_MAPPING = 18, LONGEST_SEGMENT = 128 };

static inline unsigned properties_of(uint32_t c)
{
    if (c < 128)
        return ascii_properties[c];
    return number_at(&range_properties, count_up_to(&range_starts, c) - 1);
}

static unsigned combining_class(uint32_t c)
{
    return c < 0x300 ? 0 : number_at(&class_values, count_up_to(&class_starts, c) - 1);
}

/* Write what one of the tables maps `c` to, or else `c`, and return how many that is. */
static uint32_t mapped(const packed *sources, const packed *starts, const packed *targets,
                       uint32_t c, uint32_t out[LONGEST_MAPPING])
{
    int32_t place = place_of(sources, c);
    uint32_t count = 0;
    if (place < 0) {
        out[0] = c;
        return 1;
    }
    for (uint32_t at = number_at(starts, place); at < number_at(starts, place + 1); at++)
        out[count++] = number_at(targets, at);
    return count;
}

static uint32_t folded(uint32_t c, uint32_t out[LONGEST_MAPPING])
{
    return mapped(&fold_sources, &fold_starts, &fold_targets, c, out);
}

/* Hangul syllables stay whole, since they would only be put together again. */
static uint32_t decomposed(uint32_t c, uint32_t out[LONGEST_MAPPING])
{
    return mapped(&decomposition_sources, &decomposition_starts, &decomposition_targets, c, out);
}

/* The one character that two make, or 0. */
static uint32_t composed(uint32_t first, uint32_t second)
{
    if (first - LEAD < LEADS && second - VOWEL < VOWELS)
        return SYLLABLE + ((first - LEAD) * VOWELS + second - VOWEL) * TAILS;
    if (first - SYLLABLE < SYLLABLES && (first - SYLLABLE) % TAILS == 0 &&
        second - (TAIL + 1) < TAILS - 1)
        return first + second - TAIL;
    if (second < 0x300)
        return 0;
    for (uint32_t at = count_up_to(&composition_firsts, first);
         at > 0 && number_at(&composition_firsts, at - 1) == first; at--)
        if (number_at(&composition_seconds, at - 1) == second)
            return number_at(&composition_results, at - 1);
    return 0;
}

/* A starter and the marks after it, which later characters may still change. */
typedef struct {
    uint32_t characters[LONGEST_SEGMENT];
    uint8_t classes[LONGEST_SEGMENT];
    uint32_t count;
} segment;

typedef void (*receiver)(void *context, uint32_t c);

static void compose_marks(segment *held)
{
    uint32_t kept = 1;
    if (held->count < 2 || held->classes[0])
        return;
    for (uint32_t at = 1; at < held->count; at++) {
        int is_blocked = held->classes[kept - 1] >= held->classes[at];
        uint32_t both = is_blocked ? 0 : composed(held->characters[0], held->characters[at]);
        if (both) {
            held->characters[0] = both;
        } else {
            held->characters[kept] = held->characters[at];
            held->classes[kept++] = held->classes[at];
        }
    }
    held->count = kept;
}

static void flush(segment *held, receiver receive, void *context)
{
    compose_marks(held);
    for (uint32_t at = 0; at < held->count; at++)
        receive(context, held->characters[at]);
    held->count = 0;
}

/* Take one more character, and pass on those that are now final. */
static void normalise(segment *held, uint32_t c, receiver receive, void *context)
{
    uint32_t parts[LONGEST_MAPPING], count = decomposed(c, parts);
    for (uint32_t part = 0; part < count; part++) {
        unsigned order = combining_class(c = parts[part]);
        uint32_t at, both;
        if (!order) {
            compose_marks(held);
            if (held->count == 1 && (both = composed(held->characters[0], c)) != 0) {
                held->characters[0] = both;
                continue;
            }
        }
        if (!order || held->count == LONGEST_SEGMENT)
            flush(held, receive, context);
        for (at = held->count++; at > 0 && held->classes[at - 1] > order; at--) {
            held->characters[at] = held->characters[at - 1];
            held->classes[at] = held->classes[at - 1];
        }
        held->characters[at] = c;
        held->classes[at] = (uint8_t)order;
    }
}
