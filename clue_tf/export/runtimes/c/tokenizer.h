/* Characters as tokens: steps 6 to 10 of clue_tf's docs/reference/tokenizer.md.
 * Only their CRCs are kept. */

enum { STEM_LETTERS = 4 };

typedef struct {
    uint32_t word, stem; /* CRC-32s, which are not inverted until the token is whole */
    uint32_t letters;    /* counted up to STEM_LETTERS */
    int is_number;
} token;

typedef struct {
    reader text;
    int follows_word; /* whether the last character was a letter, a number or an underscore */
} tokenizer;

static inline uint32_t crc_of_byte(uint32_t crc, uint32_t byte)
{
    return crc >> 8 ^ crc_table[(crc ^ byte) & 255];
}

static inline void append(token *self, uint32_t c)
{
    if (c < 0x80) {
        self->word = crc_of_byte(self->word, c);
    } else {
        unsigned more = c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
        self->word = crc_of_byte(self->word, 0xFF80u >> more | c >> 6 * more);
        while (more-- > 0)
            self->word = crc_of_byte(self->word, 0x80 | (c >> 6 * more & 0x3F));
    }
    if (self->letters < STEM_LETTERS) {
        self->letters++;
        self->stem = self->word;
    }
}

static token spelled(const char *ascii)
{
    token self = {0xFFFFFFFF, 0xFFFFFFFF, 0, 0};
    while (*ascii)
        append(&self, (unsigned char)*ascii++);
    return self;
}

static inline unsigned properties_ahead(tokenizer *self, uint32_t ahead)
{
    return properties_of(peek(&self->text, ahead));
}

/* Move the next character, which has these properties, into the token. */
static inline void take(tokenizer *self, token *into, unsigned properties)
{
    uint32_t c = peek(&self->text, 0);
    append(into, c);
    skip(&self->text, 1);
    self->follows_word = properties & IS_LETTER || c == '_';
}

/* The length of `ascii` if it comes next, or 0. */
static uint32_t ahead_is(tokenizer *self, const char *ascii)
{
    uint32_t length = 0;
    for (; ascii[length]; length++)
        if (peek(&self->text, length) != (unsigned char)ascii[length])
            return 0;
    return length;
}

static int is_in_link(uint32_t c)
{
    return c > ' ' && c <= '~' && c != '"' && c != '<' && c != '>';
}

static inline int is_at_link(tokenizer *self)
{
    uint32_t length;
    if (self->follows_word || (peek(&self->text, 0) != 'w' && peek(&self->text, 0) != 'h'))
        return 0;
    if (!(length = ahead_is(self, "www.")) && !(length = ahead_is(self, "http://")))
        length = ahead_is(self, "https://");
    return length && is_in_link(peek(&self->text, length));
}

static uint32_t line_break_length(tokenizer *self)
{
    uint32_t length = ahead_is(self, "<br");
    if (!length)
        return 0;
    length += peek(&self->text, length) == ' ';
    length += peek(&self->text, length) == '/';
    return peek(&self->text, length) == '>' ? length + 1 : 0;
}

static int is_at_separator(tokenizer *self, uint32_t ahead)
{
    uint32_t c = peek(&self->text, ahead);
    return (c == '.' || c == ',') && properties_ahead(self, ahead + 1) & IS_DIGIT;
}

static int is_at_grouped_number(tokenizer *self)
{
    uint32_t digits = 0;
    while (digits < FURTHEST_PEEK - 2 && properties_ahead(self, digits) & IS_DIGIT)
        digits++;
    return digits && is_at_separator(self, digits);
}

/* The same as `take` for each, but with all in registers. Most words have nothing else. */
static inline void take_ascii_letters(reader *text, token *into)
{
    token word = *into;
    uint32_t taken = 0, c;
    while (taken < text->count && (c = text->ready[(text->first + taken) % READY]) - 'a' < 26) {
        append(&word, c);
        taken++;
    }
    word.is_number &= !taken;
    *into = word;
    skip(text, taken);
}

static void take_word(tokenizer *self, token *into, unsigned properties)
{
    int is_spaced = !(properties & IS_UNSPACED);
    into->is_number = 1;
    do {
        into->is_number &= (properties & IS_DIGIT) != 0;
        take(self, into, properties);
        if (is_spaced && self->follows_word)
            take_ascii_letters(&self->text, into);
        properties = properties_ahead(self, 0);
    } while (properties & IS_MARK ||
             (is_spaced && (properties & (IS_LETTER | IS_UNSPACED)) == IS_LETTER &&
              !is_at_link(self)));
}

/* Return 0 at the text's end. */
static int next_as_written(tokenizer *self, token *into)
{
    uint32_t c, length;
    for (*into = spelled(""); (c = peek(&self->text, 0)) != END; self->follows_word = c == '_') {
        unsigned properties = properties_of(c);
        if (c == '<' && (length = line_break_length(self)) != 0) {
            skip(&self->text, length);
            continue;
        }
        if (c == '<' && (length = ahead_is(self, "<url>")) != 0) {
            skip(&self->text, length);
            self->follows_word = 0;
            *into = spelled("<url>");
        } else if (is_at_link(self)) {
            while (is_in_link(peek(&self->text, 0)))
                skip(&self->text, 1);
            *into = spelled("<url>");
        } else if (properties & IS_DIGIT && is_at_grouped_number(self)) {
            into->is_number = 1;
            while (properties_ahead(self, 0) & IS_DIGIT || is_at_separator(self, 0))
                take(self, into, IS_LETTER);
        } else if (properties & IS_LETTER) {
            take_word(self, into, properties);
        } else if (KEEP_PUNCTUATION && properties & IS_SIGN) {
            take(self, into, properties);
        } else {
            skip(&self->text, 1);
            continue;
        }
        return 1;
    }
    return 0;
}

static void start_tokenizing(tokenizer *self, const char *text, size_t length)
{
    start_reading(&self->text, text, length);
    self->follows_word = 0;
}

/* Return 0 at the text's end. */
static int next_token(tokenizer *self, token *into)
{
    while (next_as_written(self, into)) {
        if (MASK_NUMBERS && into->is_number)
            *into = spelled("<num>");
        into->word = ~into->word;
        into->stem = ~crc_of_byte(into->stem, ' ');
        if (place_of(&stop_words, into->word) < 0)
            return 1;
    }
    return 0;
}
