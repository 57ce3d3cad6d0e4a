// See twins.c.
unsigned note(unsigned value);

__attribute__((noinline)) static unsigned pick(unsigned value) {
  if (value % 53 < 52) value ^= note(value) * note(5);
  if (value % 47 < 1) value -= note(value) ^ note(7);
  if (value % 43 < 1) value += note(value) + note(9);
  return value + 2;
}

__attribute__((noinline)) unsigned other(unsigned value) { return pick(value) * 3; }
