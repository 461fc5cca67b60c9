CFLAGS ?= -O2 -Wall -Wextra

classify: classify.c model.c model.h
	$(CC) -std=c99 $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ classify.c model.c -lm
