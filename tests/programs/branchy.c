// A small machine whose common paths are not the ones that a compiler would guess. It has a jump table, direct and
// indirect calls, tail calls, recursion, and code that never runs.
//# least gain: 0.10
//# hot: main step settle
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

static volatile unsigned rare;
static unsigned state = 1;

static unsigned draw(void) { return (state = state * 1664525 + 1013904223) >> 16; }

APART unsigned note(unsigned value) { return rare += value; }

APART unsigned depth(unsigned value) { return value < 2 ? note(value) : depth(value / 3) * 3 + depth(value / 7); }

APART unsigned settle(unsigned value) {
  if (value % 61 != 0) rare += 3;
  else value += note(value) + note(2);
  if (value % 53 < 1) value ^= note(value) * note(5);
  if (value % 47 > 45) value -= note(value) ^ note(7);
  if (value == 0xdeadbeef) {
    fprintf(stderr, "impossible: %u\n", value);
    abort();
  }
  return value;
}

APART unsigned twice(unsigned value) { return settle(value * 2); }

unsigned (*volatile handlers[])(unsigned) = {twice, settle};

APART unsigned step(unsigned value, unsigned choice) {
  if (choice % 97 < 2) value += depth(choice % 50);
  if (choice % 89 > 86) value ^= note(choice) + note(value);
  switch (choice % 8) {
    case 0: return twice(value + 1);
    case 1: rare ^= value; break;
    case 2: return handlers[choice >> 5 & 1](value);
    case 3: note(value); break;
    case 4: value = value * 5 + rare; break;
    case 5: rare += 9; value >>= 1; break;
    case 6: value = settle(value) + 1; break;
  }
  if (choice % 71 < 3) value += note(value) * note(choice);
  return value + choice;
}

int main(int count, char **arguments) {
  unsigned value = 0, rounds = count > 1 ? atoi(arguments[1]) : 30000;
  while (rounds--) {
    unsigned choice = draw();
    if (choice % 101 < 4) value += note(choice) - note(value);
    value = step(value, choice);
  }
  printf("%u %u\n", value, rare);
}
