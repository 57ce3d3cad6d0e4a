// Maps a page for code and two for data, and stops for its tracer.
#include <sys/mman.h>

int main(void) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
  mmap((void *)0x10000000, 4096, PROT_READ | PROT_EXEC, flags, -1, 0);
  mmap((void *)0x20000000, 8192, PROT_READ | PROT_WRITE, flags, -1, 0);
  __builtin_debugtrap();
}
