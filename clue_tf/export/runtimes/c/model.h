/* A text classifier from clue_tf. Compile model.c as C99, and link with -lm. */

#ifndef CLUE_MODEL_H
#define CLUE_MODEL_H

#include <stddef.h>
#include <stdint.h>

#include "sizes.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Memory for one call at a time, so each thread needs its own. It must start as zeros, as static
 * memory and calloc's do, and can then be used again and again. */
typedef struct {
    float counts[CLUE_KEYS];
    uint32_t found[CLUE_MOST_FOUND];
    float sum[CLUE_LABELS];
} clue_workspace;

/* The classes, in UTF-8. */
extern const char *const clue_labels[CLUE_LABELS];

/* If CLUE_MULTI_LABEL, a text has each label whose probability reaches its threshold. */
extern const float clue_thresholds[CLUE_LABELS];

/* Write the probability of each label, and return the answer's place in clue_labels. That is the
 * likeliest label, unless the classes were skewed and a rare one is likely enough.
 * The text is `length` bytes of UTF-8, in which any others are read as U+FFFD. */
int clue_predict(clue_workspace *workspace, const char *text, size_t length,
                 float probabilities[CLUE_LABELS]);

#ifdef __cplusplus
}
#endif

#endif
