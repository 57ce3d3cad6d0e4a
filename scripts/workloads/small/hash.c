// Counts short words in an open-addressed hash table: short loops of varying length.
#include <string.h>

#include "small.h"

enum { SLOTS = 1 << 14, WORDS = 14000000, LONGEST = 6, LETTERS = 4 };

typedef struct {
  char word[LONGEST + 2];
  uint32_t count;
} Slot;

static Slot table[SLOTS];

static uint32_t hash(const char *word) {
  uint32_t value = 2166136261;
  while (*word) value = (value ^ *word++) * 16777619;
  return value;
}

static Slot *find(const char word[LONGEST + 2]) {
  for (uint32_t index = hash(word);; index++) {
    Slot *slot = &table[index % SLOTS];
    if (!slot->count) memcpy(slot->word, word, sizeof slot->word);
    if (!memcmp(slot->word, word, sizeof slot->word)) return slot;
  }
}

static uint64_t work(void) {
  uint64_t checksum = 0;
  for (int i = 0; i < WORDS; i++) {
    char word[LONGEST + 2] = {0};
    for (int length = 1 + next_random() % LONGEST; length--;) word[length] = 'a' + next_random() % LETTERS;
    checksum += ++find(word)->count;
  }
  return checksum;
}
