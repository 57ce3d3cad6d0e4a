// The program of a sample project with four build systems. Its library is ../branchy.c, with `main` renamed.
#include <stdio.h>
#include <stdlib.h>

int run_machine(int count, char **arguments);

static volatile unsigned rare;

__attribute__((noinline)) unsigned tick(unsigned value) { return rare += value; }

__attribute__((noinline)) unsigned churn(unsigned value) {
  if (value % 59 == 0) value += tick(value) * tick(3);
  if (value % 43 > 41) value ^= tick(value) + tick(9);
  if (rare == 0xdeadbeef && value == 7) {
    fprintf(stderr, "impossible: %u\n", tick(value));
    fprintf(stderr, "after %u and %u\n", tick(1), tick(2));
    abort();
  }
  return value * 1664525 + 1013904223;
}

int main(int count, char **arguments) {
  unsigned value = 1;
  // As long as the library's work, so that a recording cannot miss it.
  for (int rounds = count > 1 ? 8 * atoi(arguments[1]) : 1000; rounds > 0; rounds--) value = churn(value);
  printf("%u\n", value);
  run_machine(count, arguments);
}
