// Finds LZ77 matches along hash chains, in text made of repeated phrases: nested loops with early exits.
#include <string.h>

#include "small.h"

enum { SIZE = 1 << 16, ROUNDS = 170, BUCKETS = 1 << 12, SHORTEST = 3, LONGEST = 64, TRIES = 16 };

static uint8_t text[SIZE + LONGEST];
static int newest[BUCKETS], older[SIZE];

static void write_text(void) {
  for (int at = 0; at < SIZE;) {
    if (at < LONGEST || next_random() % 4) {
      text[at++] = 'a' + next_random() % 12;
      continue;
    }
    for (int from = next_random() % at, length = next_random() % 12; length--;) text[at++] = text[from++];
  }
}

static void remember(int at) {
  int *bucket = &newest[(text[at] * 961 + text[at + 1] * 31 + text[at + 2]) % BUCKETS];
  older[at] = *bucket;
  *bucket = at;
}

static int longest_match(int at) {
  int best = 0;
  for (int from = older[at], tries = TRIES; from >= 0 && tries--; from = older[from]) {
    int length = 0;
    while (length < LONGEST && text[from + length] == text[at + length]) length++;
    if (length > best) best = length;
  }
  return best;
}

static uint64_t compressed_bits(void) {
  uint64_t bits = 0;
  memset(newest, -1, sizeof newest);
  for (int at = 0, covered = 0; at < SIZE; at++) {
    remember(at);
    if (at < covered) continue;
    int length = longest_match(at);
    if (length >= SHORTEST) covered = at + length;
    bits += length >= SHORTEST ? 23 : 9;
  }
  return bits;
}

static uint64_t work(void) {
  uint64_t bits = 0;
  for (int round = 0; round < ROUNDS; round++) {
    write_text();
    bits += compressed_bits();
  }
  return bits;
}
