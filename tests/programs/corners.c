// Addresses that belong to two blocks: empty blocks, and returns that land at the start of the next block.
#include <stdio.h>

#define APART __attribute__((noinline))

static volatile unsigned rare;

APART void note(unsigned value) { rare += value; }

// The call ends its block, and a jump enters the next.
APART void joins(unsigned value) {
  if (value % 3) note(value);
  rare++;
}

// Both a jump and a fallthrough enter an empty block, and a jump enters the block after it.
APART void empties(unsigned value) {
  asm goto("" :::: skip);
  note(1);
skip:
  if (value % 2) asm volatile("");
  if (value % 5) note(2);
  asm goto("" :::: done);
  asm volatile("");
done:
  rare++;
}

// The entry block is empty, and a loop starts at the same address.
APART void spins(void) {
  while (++rare % 4) {}
}

// At -Os a tail call can be conditional.
APART __attribute__((minsize)) void perhaps(unsigned value) {
  if (value & 4) note(value);
}

APART void forwards(unsigned value) { joins(value + 1); }

int main(void) {
  for (unsigned value = 0; value < 60; value++) {
    joins(value);
    empties(value);
    spins();
    perhaps(value);
    forwards(value);
  }
  printf("%u\n", rare);
}
