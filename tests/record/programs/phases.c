// usage: phases both|calls|x87|exec    Runs two functions that do the same work.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "busy.h"

static volatile unsigned long sink;

#define WORK(name)                                                  \
  __attribute__((noinline, aligned(64))) void name(long rounds) {   \
    for (long i = 0; i < rounds; i++)                               \
      if (i % 3) sink = sink * 5 + 1;                               \
  }
WORK(first)
WORK(second)

static void *work_and_exec(void *unused) {
  FOR_SECONDS(0.2) first(10000000);
  execlp("echo", "echo", "replaced", NULL);
  return NULL;
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "both")) {
    FOR_SECONDS(0.5) first(10000000);
    FOR_SECONDS(0.5) second(10000000);
  } else if (!strcmp(argv[1], "calls")) {
    FOR_SECONDS(1) for (int i = 0; i < 10000; i++) {
      struct timespec now;
      getppid();
      first(500);
      clock_gettime(CLOCK_MONOTONIC, &now);
      second(500);
    }
  } else if (!strcmp(argv[1], "x87")) {
    FOR_SECONDS(0.2) for (volatile long double x = 0; x < 1e6; x = x + 1) sink = 1;
  } else {
    pthread_t thread;
    pthread_create(&thread, NULL, work_and_exec, NULL);
    pause();
  }
}
