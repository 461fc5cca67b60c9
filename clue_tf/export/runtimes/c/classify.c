/* Reads a text a line, and prints its label, a tab and its probability. If a text can have several
 * labels, the line has such a pair for each, the likeliest first. With --all it has every label. */

#if defined __unix__ || defined __APPLE__
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200112L
#endif
#define HAS_READ
#include <unistd.h>
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

static clue_workspace workspace;
static float probabilities[CLUE_LABELS];
static int input_failed;

/* Return the next byte of the input, or EOF. The answers so far are sent before any wait for input,
 * since the program at the other end of a pipe may want them before it writes another line. */
static int next_byte(void)
{
#ifdef HAS_READ
    /* Flushing once for each block of input is much faster than once for each line. */
    static unsigned char block[1 << 16];
    static ssize_t place, size;
    if (place >= size) {
        fflush(stdout);
        place = 0;
        size = read(STDIN_FILENO, block, sizeof block);
        input_failed = size < 0;
    }
    return place < size ? block[place++] : EOF;
#else
    static int last;
    if (last == '\n')
        fflush(stdout);
    last = getchar();
    input_failed = last == EOF && ferror(stdin);
    return last;
#endif
}

/* A control character would break the line's layout, or be obeyed by a terminal. */
static void print_pair(int label, int is_first)
{
    const unsigned char *name = (const unsigned char *)clue_labels[label];
    if (!is_first)
        putchar('\t');
    for (; *name; name++) {
        if (*name < ' ' || *name == 0x7F)
            printf("\\x%02x", *name);
        else
            putchar(*name);
    }
    printf("\t%.6f", probabilities[label]);
}

static void print_given_labels(void)
{
    for (int is_first = 1;; is_first = 0) {
        int best = -1;
        for (int label = 0; label < CLUE_LABELS; label++)
            if (probabilities[label] >= clue_thresholds[label] &&
                (best < 0 || probabilities[label] > probabilities[best]))
                best = label;
        if (best < 0)
            return;
        print_pair(best, is_first);
        probabilities[best] = -1;
    }
}

static void answer(const char *text, size_t length, int wants_all)
{
    int best = clue_predict(&workspace, text, length, probabilities);
    if (wants_all) {
        for (int label = 0; label < CLUE_LABELS; label++)
            print_pair(label, label == 0);
    } else if (CLUE_MULTI_LABEL) {
        print_given_labels();
    } else {
        print_pair(best, 1);
    }
    putchar('\n');
}

int main(int count, char **arguments)
{
    int c, wants_all = count == 2 && strcmp(arguments[1], "--all") == 0;
    size_t length = 0, room = 0;
    char *line = NULL;
    if (count > 1 && !wants_all) {
        fputs("Usage: classify [--all] < TEXTS\n", stderr);
        return 2;
    }
    while ((c = next_byte()) != EOF) {
        if (c == '\n') {
            answer(line, length, wants_all);
            length = 0;
            continue;
        }
        if (length == room) { /* only for a line that is longer than any before it */
            char *larger = realloc(line, room = 2 * room + 4096);
            if (!larger) {
                fputs("classify: a line does not fit in memory\n", stderr);
                free(line);
                return 2;
            }
            line = larger;
        }
        line[length++] = (char)c;
    }
    if (length)
        answer(line, length, wants_all);
    free(line);
    if (input_failed || fflush(stdout) || ferror(stdout)) {
        perror("classify");
        return 2;
    }
    return 0;
}
