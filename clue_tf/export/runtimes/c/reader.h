/* Bytes as normalised characters: steps 1 to 5 of clue_tf's docs/reference/tokenizer.md. */

enum { REPLACEMENT = 0xFFFD, END = 0x110000, LONGEST_RUN = 30, LONGEST_NAME = 32 };

/* One input can release both segments, after folding has tripled the first. */
enum { FURTHEST_PEEK = 256, READY = 1024 };

typedef struct {
    const unsigned char *next, *end;
    uint32_t marks_in_run;
    segment before_folding, after_folding;
    uint32_t ready[READY], first, count; /* a ring */
} reader;

static void start_reading(reader *self, const char *text, size_t length)
{
    self->next = (const unsigned char *)(length ? text : "");
    self->end = self->next + length;
    self->marks_in_run = self->first = self->count = 0;
    self->before_folding.count = self->after_folding.count = 0;
}

static inline void make_ready(reader *self, uint32_t c)
{
    self->ready[(self->first + self->count++) % READY] = c;
}

static void take_normalised(void *self, uint32_t c)
{
    if (c >= 0x2018 && c <= 0x201F)
        c = c <= 0x201B ? '\'' : '"';
    else if (c == 0x2010 || (c >= 0x2012 && c <= 0x2015) || c == 0x2212)
        c = '-';
    if (TOKENIZER_VERSION == 1 || !(properties_of(c) & IS_OPTIONAL))
        make_ready(self, c);
}

static void take_unfolded(void *self, uint32_t c)
{
    uint32_t parts[LONGEST_MAPPING], count = folded(c, parts);
    for (uint32_t at = 0; at < count; at++)
        normalise(&((reader *)self)->after_folding, parts[at], take_normalised, self);
}

static void take_decoded(reader *self, uint32_t c)
{
    unsigned properties = properties_of(c);
    if (properties & IS_INVISIBLE)
        return;
    if (!(properties & IS_IN_RUN))
        self->marks_in_run = 0;
    else if (self->marks_in_run == LONGEST_RUN)
        return;
    else
        self->marks_in_run++;
    normalise(&self->before_folding, c, take_unfolded, self);
}

static void flush_both(reader *self)
{
    flush(&self->before_folding, take_unfolded, self);
    flush(&self->after_folding, take_normalised, self);
}

/* As Python's decoder does, it gives one replacement for the longest start of a valid sequence. */
static uint32_t next_character(reader *self)
{
    uint32_t c = *self->next++;
    unsigned more = c >= 0xF0 ? 3 : c >= 0xE0 ? 2 : 1;
    unsigned least = c == 0xE0 ? 0xA0 : c == 0xF0 ? 0x90 : 0x80;
    unsigned most = c == 0xED ? 0x9F : c == 0xF4 ? 0x8F : 0xBF;
    if (c < 0x80)
        return c;
    if (c < 0xC2 || c > 0xF4)
        return REPLACEMENT;
    for (c &= 0x3F >> more; more > 0; more--, least = 0x80, most = 0xBF) {
        if (self->next == self->end || *self->next < least || *self->next > most)
            return REPLACEMENT;
        c = c << 6 | (*self->next++ & 0x3F);
    }
    return c;
}

/* 0 to 9 for a digit, 10 to 35 for a letter, and 36 for anything else. */
static unsigned digit_value(unsigned c)
{
    return c - '0' < 10 ? c - '0' : (c | 32) - 'a' < 26 ? (c | 32) - 'a' + 10 : 36;
}

/* The length of a run of up to `most` such digits that a semicolon ends, or 0. */
static size_t before_semicolon(const unsigned char *start, const unsigned char *end, unsigned base,
                               size_t most)
{
    size_t length = 0, left = (size_t)(end - start);
    while (length < most && length < left && digit_value(start[length]) < base)
        length++;
    return length < left && start[length] == ';' ? length : 0;
}

static int read_numeric_entity(reader *self)
{
    const unsigned char *digits = self->next + 2;
    unsigned base = digits < self->end && (*digits | 32) == 'x' ? 16 : 10;
    size_t length = before_semicolon(digits += base == 16, self->end, base, base == 16 ? 6 : 7);
    uint32_t c = 0;
    int32_t place;
    if (!length)
        return 0;
    for (size_t at = 0; at < length; at++)
        c = c * base + digit_value(digits[at]);
    if ((place = place_of(&renumbered_sources, c)) >= 0)
        c = number_at(&renumbered_targets, place); /* 0 if it stands for nothing */
    else if (c >= END || (c >= 0xD800 && c < 0xE000))
        c = REPLACEMENT;
    if (c)
        take_decoded(self, c);
    self->next = digits + length + 1;
    return 1;
}

/* The name's place in the sorted table, or -1. */
static int32_t entity_named(const unsigned char *name, uint32_t length)
{
    uint32_t low = 0, high = entity_firsts.count;
    while (low < high) {
        uint32_t middle = (low + high) / 2, start = number_at(&entity_starts, middle);
        uint32_t size = number_at(&entity_starts, middle + 1) - start;
        int order = 0;
        for (uint32_t at = 0; !order && at < size && at < length; at++)
            order = (int)number_at(&entity_names, start + at) - name[at];
        if (!order && size == length)
            return (int32_t)middle;
        if (order ? order < 0 : size < length)
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}

/* If a whole name is unknown, HTML still decodes a start of it that needs no semicolon. */
static int read_entity(reader *self)
{
    const unsigned char *name = self->next + 1;
    uint32_t length;
    if (name < self->end && *name == '#')
        return read_numeric_entity(self);
    for (length = (uint32_t)before_semicolon(name, self->end, 36, LONGEST_NAME) + 1; length > 1;
         length--) {
        int32_t place = entity_named(name, length);
        if (place >= 0) {
            take_decoded(self, number_at(&entity_firsts, place));
            if (number_at(&entity_seconds, place))
                take_decoded(self, number_at(&entity_seconds, place));
            self->next = name + length;
            return 1;
        }
    }
    return 0;
}

static inline int is_plain(unsigned c)
{
    return c < 0x80 && c != '&';
}

/* One plain character, and up to `count` those after it that a plain one follows. */
static void read_plain(reader *self, uint32_t count)
{
    const unsigned char *next = self->next, *last = self->end - 1;
    uint32_t first = self->first, ready = self->count;
    do {
        unsigned c = *next++;
        self->ready[(first + ready++) % READY] = c - 'A' < 26 ? c + 32 : c;
    } while (ready < count && next < last && is_plain(next[1]));
    self->next = next;
    self->count = ready;
    self->marks_in_run = 0;
}

/* Read on until `count` characters are ready, or the text ends. */
static void read_ahead(reader *self, uint32_t count)
{
    while (self->count < count && self->next < self->end) {
        unsigned c = *self->next;
        if (is_plain(c) && (self->next + 1 == self->end || is_plain(self->next[1]))) {
            /* Nothing can combine with this one, which is so for nearly all of English. */
            if (self->before_folding.count)
                flush_both(self);
            read_plain(self, count);
        } else if (c != '&' || !read_entity(self)) {
            take_decoded(self, next_character(self));
        }
    }
    if (self->count < count)
        flush_both(self);
}

/* The character that is `ahead` places on, below FURTHEST_PEEK, or END. */
static inline uint32_t peek(reader *self, uint32_t ahead)
{
    if (ahead >= self->count)
        read_ahead(self, ahead + 128);
    return ahead < self->count ? self->ready[(self->first + ahead) % READY] : (uint32_t)END;
}

/* Only for characters that `peek` has shown. */
static inline void skip(reader *self, uint32_t count)
{
    self->first += count;
    self->count -= count;
}
