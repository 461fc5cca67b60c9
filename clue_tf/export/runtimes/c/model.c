/* The n-gram models of clue_tf's docs/reference/file-format.md.
 * An export puts each file that is included after model.h in its place. */

#include "model.h"

#include <math.h>
#include <string.h>

#include "packed.h"

#include "data.h"

#include "unicode.h"

#include "reader.h"

#include "tokenizer.h"

static inline uint32_t mixed(uint32_t value)
{
    return (uint32_t)((value ^ value >> 15) * UINT64_C(0x9E3779B1));
}

/* Add to the count of the hash's key, if it has one, and return how many keys are found now.
 * The keys are in slots by their high bits, and only their low bits are stored. */
static inline uint32_t count_hash(clue_workspace *work, uint32_t found, uint32_t hash, float amount)
{
    uint64_t bucket = hash * BUCKETS >> 32;
    uint32_t slot = (uint32_t)(bucket >> key_lows.bits);
    uint32_t low = (uint32_t)(bucket - ((uint64_t)slot << key_lows.bits));
    uint32_t key = number_at(&slot_starts, slot), end = number_at(&slot_starts, slot + 1);
    for (; key < end; key++) {
        if (number_at(&key_lows, key) == low) {
            if (work->counts[key] == 0)
                work->found[found++] = key;
            work->counts[key] += amount;
            break;
        }
    }
    return found;
}

/* Return how many keys the text has, and write how many tokens. */
static uint32_t count_keys(clue_workspace *work, const char *text, size_t length, uint32_t *tokens)
{
    uint32_t found = 0, previous = 0, stems[WINDOW + 1] = {0}; /* the latest first */
    double opening = 2;
    tokenizer tokens_of_text;
    token next;
    start_tokenizing(&tokens_of_text, text, length);
    for (*tokens = 0; *tokens < MAX_LENGTH && next_token(&tokens_of_text, &next); ++*tokens) {
        uint32_t word = mixed(next.word);
        float emphasis = idf.count ? 1 : (float)(1 + opening);
        found = count_hash(work, found, word, emphasis);
        found = count_hash(work, found, mixed(3 * previous + word), emphasis);
        previous = word;
        if (idf.count)
            continue;
        opening *= exp(-1.0 / 15);
        memmove(stems + 1, stems, WINDOW * sizeof *stems);
        found = count_hash(work, found, stems[0] = mixed(next.stem), emphasis);
        for (int back = 1; back <= WINDOW; back++)
            found = count_hash(work, found, mixed(stems[back] + stems[0]), emphasis);
    }
    return found;
}

static void add_row(float *sum, uint32_t key, float weight)
{
    uint32_t shared = clusters.count / WIDTH, row = rows.count ? number_at(&rows, key) : key;
    const packed *table = row < shared ? &clusters : &weights;
    if (columns.count) {
        for (uint32_t at = number_at(&row_starts, key); at < number_at(&row_starts, key + 1); at++)
            sum[number_at(&columns, at)] += weight * value_at(&weights, at);
        return;
    }
    row -= row < shared ? 0 : shared;
    for (uint32_t at = 0; at < WIDTH; at++)
        sum[at] += weight * value_at(table, row * WIDTH + at);
}

/* Leave the weighted sum of the text's rows in the workspace, and its counts at zero. */
static void sum_rows(clue_workspace *work, const char *text, size_t length)
{
    uint32_t tokens, found = count_keys(work, text, length, &tokens);
    float squares = 0;
    memset(work->sum, 0, sizeof work->sum);
    for (uint32_t at = 0; at < found; at++) {
        uint32_t key = work->found[at];
        float weight = (1 + logf(work->counts[key])) * (idf.count ? value_at(&idf, key) : 1);
        work->counts[key] = 0;
        squares += weight * weight;
        add_row(work->sum, key, weight);
    }
    for (uint32_t at = 0; found && at < WIDTH; at++)
        work->sum[at] /= sqrtf(idf.count ? squares : (float)tokens);
}

/* The cosine transform. The vector lacks its first number where the classes compete. */
static float transformed(const float *vector, uint32_t label)
{
    float score = 0;
    for (uint32_t at = 0, row = CLUE_LABELS - WIDTH; at < WIDTH; at++, row++) {
        float cosine = value_at(&cosines, row * (2 * label + 1) % (4 * CLUE_LABELS));
        score += vector[at] * cosine * sqrtf((row ? 2.0f : 1.0f) / CLUE_LABELS);
    }
    return score;
}

int clue_predict(clue_workspace *workspace, const char *text, size_t length,
                 float probabilities[CLUE_LABELS])
{
    float *scores = probabilities, highest, total = 0;
    uint32_t label, best = 0;
    sum_rows(workspace, text, length);
    for (label = 0; label < CLUE_LABELS; label++) {
        float score = value_at(&bias, label);
        score += cosines.count ? transformed(workspace->sum, label) : workspace->sum[label];
        if (HAS_LINK)
            score = asinhf((score - LINK_CENTRE) / LINK_WIDTH);
        scores[label] = FACTOR * score + (shifts.count ? value_at(&shifts, label) : 0);
        if (scores[label] > scores[best])
            best = label;
    }
    highest = scores[best];
    for (label = 0; label < CLUE_LABELS; label++) {
        float score = scores[label];
        total += probabilities[label] =
            CLUE_MULTI_LABEL ? 1 / (1 + expf(fminf(-score, 80))) : expf(score - highest);
    }
    for (label = 0; !CLUE_MULTI_LABEL && label < CLUE_LABELS; label++)
        probabilities[label] /= total;
    /* With skewed classes, the answer leans towards the rare ones. */
    for (label = 0; label < decision_weights.count; label++)
        if (probabilities[label] * value_at(&decision_weights, label) >
            probabilities[best] * value_at(&decision_weights, best))
            best = label;
    return (int)best;
}
