/* What every unit of a random program includes. C++ headers are left out because they take long to compile. */
#include <setjmp.h>

typedef unsigned u32;
typedef u32 (*function)(u32);

#ifdef __cplusplus
extern "C" {
#define EXPORT extern "C"
#else
#define EXPORT
#endif
extern u32 mode;       /* Each bit opens some cold paths. It is 0 in training. */
extern u32 steps;      /* The work done so far, by which a run ends. */
extern u32 next_throw; /* The step from which a warm path may throw again. */
extern u32 trace;      /* A hash of side effects, in their order. */
extern volatile u32 sink;
void visit(u32 x);
__attribute__((noreturn)) void quit(u32 x);
__attribute__((noreturn)) void throw_small(u32 x);
__attribute__((noreturn)) void throw_large(u32 x);
void escape(u32 x, jmp_buf env); /* Never returns, though its callers are not told so. */
#ifdef __cplusplus
}

struct Small { u32 value; };
struct Large : Small { u32 more; };
struct Guard {
  u32 value;
  ~Guard() { trace = trace * 31 + value; }
};
#endif

#define NOINLINE __attribute__((noinline))
#define COLD(bit) (mode >> (bit) & 1)
#define MAY_QUIT COLD(31)

/* Compilers align functions to at least 4 bytes, which leaves two bits for tags, unless they optimise for size. */
#ifdef __OPTIMIZE_SIZE__
#define TAGGABLE __attribute__((aligned(4)))
#else
#define TAGGABLE
#endif

/* The flag R keeps the table under --gc-sections. */
#define TABLE_ENTRY(label) ".pushsection probes,\"awR\"\n.balign 8\n.quad " label "\n.popsection"
#define ASM_TABLE() __asm__ volatile("1: nop\n" TABLE_ENTRY("1b"))

/* The stores make the block too long for the compiler to duplicate, which would define the label twice. */
#define ASM_LABEL(label, x) \
  do { sink += x; sink ^= x; __asm__ volatile(label ": nop\n" TABLE_ENTRY(label)); sink -= x; } while (0)

#ifdef __aarch64__
#define ASM_BRANCH(x, mask) __asm__("tst %w0, " #mask "\nb.eq 1f\nadd %w0, %w0, 77\n1:" : "+r"(x) : : "cc")
#define ASM_GOTO(x, mask, label) __asm__ goto("tst %w0, " #mask "\nb.ne %l1" : : "r"(x) : "cc" : label)
#define ASM_BULK()
#else
#define ASM_BRANCH(x, mask) __asm__("testl $" #mask ", %0\njz 1f\naddl $77, %0\n1:" : "+r"(x) : : "cc")
#define ASM_GOTO(x, mask, label) __asm__ goto("testl $" #mask ", %0\njnz %l1" : : "r"(x) : "cc" : label)
/* Makes the hot code larger than the instruction cache, at no cost in compile time. */
#define ASM_BULK() __asm__ volatile("jmp 1f\n.skip 40000, 0xcc\n1:")
#endif
