/* The `main` of a random program, which calls `play` once in each round.
   usage: app SEED STEPS MASK    MASK has the bits of `mode` that a round may set */
#include <stdio.h>
#include <stdlib.h>

u32 mode, steps, next_throw, trace;
volatile u32 sink;
extern const unsigned char *const __start_probes[], *const __stop_probes[];
static u32 play(u32 x);

enum { PLACES = 509 };
static volatile long places[PLACES];

/* Cold paths call this. It notes from where, so that the caller's part can be looked up in the symbol table. */
NOINLINE void visit(u32 x) {
  long place = (long)__builtin_return_address(0) - (long)visit;
  places[(unsigned long)place % PLACES] = place;
  trace = trace * 33 + x;
}

/* Addresses differ with the layout, so they go to stderr, which is not compared. */
NOINLINE void quit(u32 x) {
  u32 bytes = 0;
  for (const unsigned char *const *probe = __start_probes; probe != __stop_probes; probe++) bytes += **probe;
  printf("end %u, trace %u, %u steps, %d probes of sum %u\n", x, trace, steps, (int)(__stop_probes - __start_probes),
         bytes);
  for (int i = 0; i < PLACES; i++)
    if (places[i]) fprintf(stderr, "visited %ld\n", places[i]);
  exit(x % 100);
}

#ifdef __cplusplus
/* Warm throws are spaced out, or most samples would be in the unwinder. */
NOINLINE void throw_small(u32 x) { next_throw = steps + 8000; throw Small{x}; }
NOINLINE void throw_large(u32 x) { next_throw = steps + 8000; throw Large{{x}, x / 3}; }

NOINLINE void escape(u32 x, jmp_buf env) {
  if (COLD(x % 8)) throw_small(x);
  longjmp(env, 1);
}
#endif

int main(int argc, char **argv) {
  if (argc != 4) return 100;
  u32 x = strtoul(argv[1], 0, 0), limit = strtoul(argv[2], 0, 0), mask = strtoul(argv[3], 0, 0);
  unsigned long long state = x;
  ASM_TABLE(); /* The table must exist even if no other function adds to it. */
  printf("constructors %u\n", trace);
  for (u32 round = 0; steps < limit; round++) {
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    u32 bits = state >> 32;
    /* Few bits at a time, so that an early throw does not hide the later paths in every round. */
    mode = mask & bits & (u32)(state >> 11);
    if (steps < limit / 2) mode &= ~(1u << 31);
    steps++;
#ifdef __cplusplus
    try { x = play(x ^ bits); }
    catch (const Large &error) { x += error.more; }
    catch (const Small &error) { x ^= error.value; }
    catch (u32 error) { x -= error; }
#else
    x = play(x ^ bits);
#endif
    if (mask && round % 16 == 0) printf("round %u: %u %u\n", round, x, trace);
  }
  quit(x);
}
