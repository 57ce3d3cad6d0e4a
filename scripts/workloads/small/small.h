// What the small programs share. Each takes a seed and prints a checksum.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t random_state;

static inline uint32_t next_random(void) {
  random_state = random_state * 6364136223846793005 + 1442695040888963407;
  return random_state >> 33;
}

static uint64_t work(void);

int main(int argc, char **argv) {
  random_state = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
  printf("%" PRIu64 "\n", work());
}
