// The blocks of `guard` that never ran are an empty one and then a landing pad. If they open a section, the pad is at
// offset 0, which means "none". With -g the empty block holds debug info, which hides it from the compiler's own check.
//# unseen arguments: throw
#include <csetjmp>
#include <cstdio>

#define APART __attribute__((noinline))

static volatile unsigned rare;
static std::jmp_buf back;

APART void note(unsigned value) { rare = rare + value; }

APART void leave(unsigned value) {
  if (value == 999972) throw value;
  if (rare) std::longjmp(back, 1);
}

APART void guard(unsigned value) {
  try {
    if (value % 41 < 1) note(value + 1), note(3);
    if (value % 43 < 1) note(value), note(5);
    if (value % 47 < 1) {
      leave(value);
      [[maybe_unused]] unsigned after = 7;
      __builtin_unreachable();
    }
  } catch (unsigned thrown) {
    note(thrown);
  }
  rare = rare + 1;
}

int main(int count, char **) {
  for (static volatile unsigned value; value < 20000; value = value + 1) {
    if (value % 47) guard(value);
    else if (setjmp(back) == 0) guard(value);
  }
  if (count > 1) guard(999972);
  std::printf("%u\n", rare);
}
