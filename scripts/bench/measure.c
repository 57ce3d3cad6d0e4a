// Runs a command, and writes its wall time, CPU time (in seconds) and peak memory (in bytes) to a descriptor.
// A child starts with its parent's peak memory, so the parent has to be as small as this.
// usage: measure DESCRIPTOR CORE COMMAND...    a negative CORE leaves the command unpinned
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static double seconds(struct timeval time) { return time.tv_sec + time.tv_usec / 1e6; }

static void fail(const char *what) {
  perror(what);
  _exit(125);
}

int main(int argc, char **argv) {
  if (argc < 4) return 125;
  int report = atoi(argv[1]), core = atoi(argv[2]), status;
  if (core >= 0) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    if (sched_setaffinity(0, sizeof cores, &cores)) fail("sched_setaffinity");
  }
  double start = now();
  pid_t child = fork();
  if (child < 0) fail("fork");
  if (child == 0) {
    close(report);
    execvp(argv[3], argv + 3);
    fail(argv[3]);
  }
  struct rusage usage;
  if (wait4(child, &status, 0, &usage) < 0) fail("wait4");
  dprintf(report, "%.6f %.6f %ld\n", now() - start, seconds(usage.ru_utime) + seconds(usage.ru_stime),
          usage.ru_maxrss * 1024);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
