// Static functions that share a name with those of twins_other.c, and want different block orders.
//# also: twins_other.c
#include <stdio.h>

volatile unsigned rare;

unsigned other(unsigned value);

__attribute__((noinline)) unsigned note(unsigned value) { return rare += value; }

__attribute__((noinline)) static unsigned pick(unsigned value) {
  if (value % 53 < 1) value ^= note(value) * note(5);
  if (value % 47 < 46) value -= note(value) ^ note(7);
  if (value % 43 < 1) value += note(value) + note(9);
  return value + 1;
}

int main(void) {
  unsigned sum = 0;
  for (unsigned value = 0; value < 20000; value++) sum += pick(value) + other(value);
  printf("%u\n", sum);
}
