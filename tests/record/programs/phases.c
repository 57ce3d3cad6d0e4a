// usage: phases both|calls|x87|exec    Runs two functions that do the same work.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

#define WORK(name)                                                  \
  __attribute__((noinline, aligned(64))) void name(long rounds) {   \
    for (long i = 0; i < rounds; i++)                               \
      if (i % 3) sink = sink * 5 + 1;                               \
  }
WORK(first)
WORK(second)

static void *work_and_exec(void *unused) {
  first(30000000);
  execlp("echo", "echo", "replaced", NULL);
  return NULL;
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "both")) {
    first(200000000);
    second(200000000);
  } else if (!strcmp(argv[1], "calls")) {
    for (int i = 0; i < 100000; i++) {
      struct timespec now;
      getppid();
      first(500);
      clock_gettime(CLOCK_MONOTONIC, &now);
      second(500);
    }
  } else if (!strcmp(argv[1], "x87")) {
    for (volatile long double x = 0; x < 1e7; x = x + 1) sink = 1;
  } else {
    pthread_t thread;
    pthread_create(&thread, NULL, work_and_exec, NULL);
    pause();
  }
}
