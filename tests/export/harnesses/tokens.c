/* Prints the CRC-32 of each token of each line, for comparison with Python's tokens. */

#include <stdio.h>

#include "model.c"

int main(void)
{
    static char line[1 << 16];
    while (fgets(line, sizeof line, stdin)) {
        tokenizer text;
        token next;
        start_tokenizing(&text, line, strlen(line));
        while (next_token(&text, &next))
            printf("%lu ", (unsigned long)next.word);
        putchar('\n');
    }
    return 0;
}
