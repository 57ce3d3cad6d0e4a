// Twins for the linker to fold, an alias, and a function for it to discard.
//# flags: -ffunction-sections -Wl,--icf=all -Wl,--gc-sections
//# hot: left right alias
#include <stdio.h>

static volatile unsigned rare;

__attribute__((noinline)) unsigned note(unsigned value) { return rare += value; }

#define TWIN(name)                                            \
  __attribute__((noinline)) unsigned name(unsigned value) {   \
    if (value % 53 < 1) value ^= note(value) * note(5);       \
    if (value % 43 < 1) value += note(value) + note(9);       \
    return value + 1;                                         \
  }

TWIN(left)
TWIN(right)
unsigned alias(unsigned) __attribute__((alias("left")));

unsigned unused(unsigned value) { return value > 9 ? note(value) + 1 : 4; }

int main(void) {
  unsigned sum = 0;
  for (unsigned value = 0; value < 20000; value++) sum += left(value) + right(value + 1);
  printf("%u\n", sum);
}
