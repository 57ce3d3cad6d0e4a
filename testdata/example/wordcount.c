// Prints the ten commonest words of standard input, and how many lines, words and numbers it has.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LENGTH = 31, SLOTS = 4096, SHOWN = 10 };

typedef struct {
  char text[MAX_LENGTH + 1];
  long count;
} Word;

static Word table[SLOTS];
static long lines, words, numbers, distinct;

static unsigned hash(const char *text) {
  unsigned value = 2166136261u;
  for (; *text; text++) value = (value ^ (unsigned char)*text) * 16777619u;
  return value;
}

static void add(const char *text) {
  Word *word = &table[hash(text) % SLOTS];
  while (word->count && strcmp(word->text, text)) word = word + 1 == table + SLOTS ? table : word + 1;
  if (!word->count) {
    if (++distinct == SLOTS) {
      fprintf(stderr, "wordcount: too many different words\n");
      exit(1);
    }
    strcpy(word->text, text);
  }
  word->count++;
  words++;
}

// Returns the end of the word that starts at `at`.
__attribute__((noinline)) static const char *scan_word(const char *at) {
  char text[MAX_LENGTH + 1];
  int length = 0;
  for (;; at++) {
    char c = *at;
    if (c == '\'' && at[1] == 's') {
      at++;
      continue;
    }
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
    else if (c < 'a' || c > 'z') break;
    if (length == MAX_LENGTH) fprintf(stderr, "wordcount: line %ld: a long word is cut\n", lines + 1);
    else text[length++] = c;
  }
  text[length] = 0;
  add(text);
  return at;
}

__attribute__((noinline)) static void scan_line(const char *at) {
  while (*at) {
    if (*at >= '0' && *at <= '9') {
      at += strspn(at, "0123456789.,");
      numbers++;
    } else if (*at == '<' && strchr(at, '>')) {
      at = strchr(at, '>');
    } else if ((*at | 32) >= 'a' && (*at | 32) <= 'z') {
      at = scan_word(at);
    } else {
      at++;
    }
  }
  lines++;
}

static Word *commonest(void) {
  Word *best = table;
  for (Word *word = table; word < table + SLOTS; word++)
    if (word->count > best->count) best = word;
  return best;
}

int main(void) {
  char line[4096];
  while (fgets(line, sizeof line, stdin)) scan_line(line);
  for (int rank = 0; rank < SHOWN && rank < distinct; rank++) {
    Word *word = commonest();
    printf("%7ld %s\n", word->count, word->text);
    word->count = 0;
  }
  printf("%ld lines, %ld words, %ld numbers\n", lines, words, numbers);
}
