// Runs two libraries, and then two pieces of generated code, in turn. With -DPLUGIN=NAME, it is such a library.
#ifdef PLUGIN
static volatile unsigned long sink;

void PLUGIN(void) {
  for (long i = 0; i < 2000000; i++)
    if (i % sizeof __func__) sink = sink * 5 + 1;
}
#else
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "busy.h"

static void run_library(const char *path, const char *name) {
  void *library = dlopen(path, RTLD_NOW);
  void (*work)(void) = dlsym(library, name);
  FOR_SECONDS(0.2) work();
  dlclose(library);
}

int main(void) {
  run_library("./alpha.so", "alpha");
  run_library("./beta.so", "beta");
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
  void *code = mmap((void *)0x30000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);
  // `dec edi; jnz start; ret`, and the same with a `nop` in front.
  const char *loops[] = {"\xff\xcf\x75\xfc\xc3", "\x90\xff\xcf\x75\xfb\xc3"};
  for (int i = 0; i < 2; i++) {
    strcpy(code, loops[i]);
    FOR_SECONDS(0.2) ((void (*)(int))code)(5000000);
  }
}
#endif
