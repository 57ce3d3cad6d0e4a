// One branch site of each type and kind, each in a function of its own, with counts that follow from `main`.
//# flags: -g
#define APART __attribute__((noinline))
#define RARELY(condition) __builtin_expect(condition, 0)
#define TIMES(count) for (volatile int round = 0; round < (count); round++)

volatile int sink, zero, slots[8];

APART void a(void) { sink = 1; }
APART void b(void) { sink = 2; }
APART void c(void) { sink = 3; }
APART void d(void) { sink = 4; }
APART void e(void) { sink = 5; }
APART void f(void) { sink = 6; }
void (*volatile targets[])(void) = {a, b, c, d, e, f};

// The compiler puts what is rare last, so these branches jump forward to it.
#define CONDITIONAL(name) APART void name(int is_so) { if (RARELY(is_so)) { slots[0] = 1; slots[1] = sink; } sink = 0; }
CONDITIONAL(quarter)
CONDITIONAL(never)
CONDITIONAL(always)

APART void loop(int rounds) {
#pragma nounroll
  do sink = 7; while (--rounds);  // the loop's line
}

APART void table(unsigned choice) {
  switch (choice) {
    case 0: slots[0] = sink; break;
    case 1: slots[1] += 3; break;
    case 2: slots[2] ^= sink; break;
    case 3: slots[3] *= 7; break;
    case 4: slots[4] -= sink; break;
    case 5: slots[5] <<= 2; break;
    case 6: slots[6] |= 9; break;
    case 7: slots[7] &= sink; break;
    case 8: sink = slots[0] * slots[1]; break;
    case 9: sink = slots[2] - slots[3]; break;
    case 10: sink = slots[4] / 3; break;
    case 11: sink = slots[5] % 5; break;
    case 12: sink = slots[6] >> 1; break;
    case 13: sink = ~slots[7]; break;
  }
}

#define INDIRECT(name) APART void name(int target) { if (target >= 0) targets[target](); sink = 0; }
INDIRECT(empty)
INDIRECT(mono)
INDIRECT(poly)
INDIRECT(skewed_poly)
INDIRECT(nearly_skewed)
INDIRECT(mega)
INDIRECT(skewed_mega)
APART void tail(int target) { targets[target](); }

// It asks for its process id, which is no indirect call.
APART void system_call(void) {
#ifdef __x86_64__
  __asm__ volatile("mov $39, %%eax; syscall" ::: "rax", "rcx", "r11");
#else
  __asm__ volatile("mov x8, #172; svc #0" ::: "x0", "x8");
#endif
}

APART void unused(void) { sink = 8; }

#define SPREAD(function, ...) do { \
    static const int counts[] = {__VA_ARGS__}; \
    for (int target = zero; target < sizeof counts / sizeof *counts; target++) TIMES(counts[target]) function(target); \
  } while (0)

int main(void) {
  TIMES(1000) quarter(round % 4 == 0), never(zero), always(!zero);
  TIMES(100) loop(zero + 10);
  SPREAD(table, 100, 600, 0, 50, 200, 30, 20);
  TIMES(1000) empty(zero - 1);
  SPREAD(mono, 0, 1000);
  SPREAD(poly, 100, 400, 300, 200);
  SPREAD(skewed_poly, 250, 750);
  SPREAD(nearly_skewed, 251, 749);
  // The heaviest targets come last, after more than are kept.
  SPREAD(mega, 100, 110, 120, 130, 140, 400);
  SPREAD(skewed_mega, 10, 20, 30, 40, 900);
  SPREAD(tail, 400, 0, 600);
  system_call();
  if (zero) unused();
}
