/* Classifies random bytes on four threads. Each text has memory of exactly its own length, so that
 * the sanitizer sees any read past it. Fails if the threads disagree or a probability is not one. */

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

static const char *const PARTS[] = {
    "&", "#", "x", ";", "amp", "&#1", "<", "br", " ", "/", ">", "www.", "http://", "1", ".", "rain",
    "\xcc\x81", "\xcd\x85", "\xef\xb7\xba", "\xe0\xbd\xb3", "\xe0\xb9\x91", "\xf0\x9f", "\xed\xa0",
};

static void *classify_noise(void *digest)
{
    clue_workspace *workspace = calloc(1, sizeof *workspace);
    uint32_t state = 1;
    for (int round = 0; round < 1500; round++) {
        char made[4096];
        size_t length = 0, wanted = (state >> 8) % (round % 20 ? 40 : 3000);
        float probabilities[CLUE_LABELS];
        const char *part = PARTS[0];
        while (length < wanted) {
            state = state * 1664525 + 1013904223;
            if (round % 40) /* the others are one part over and over */
                part = PARTS[(state >> 16) % (sizeof PARTS / sizeof *PARTS)];
            else if (!length)
                part = PARTS[(size_t)round / 40 % (sizeof PARTS / sizeof *PARTS)];
            memcpy(made + length, part, strlen(part));
            length += strlen(part);
            if (round % 3 == 1)
                made[length++] = (char)(state >> 24);
        }
        state = state * 1664525 + 1013904223;
        char *text = length ? memcpy(malloc(length), made, length) : NULL;
        int best = clue_predict(workspace, text, length, probabilities);
        if (!(probabilities[best] >= 0 && probabilities[best] <= 1))
            abort();
        *(double *)digest += probabilities[0];
        free(text);
    }
    free(workspace);
    return NULL;
}

int main(void)
{
    pthread_t threads[4];
    double digests[4] = {0};
    for (int n = 0; n < 4; n++)
        pthread_create(&threads[n], NULL, classify_noise, &digests[n]);
    for (int n = 0; n < 4; n++)
        pthread_join(threads[n], NULL);
    return digests[0] != digests[1] || digests[1] != digests[2] || digests[2] != digests[3];
}
