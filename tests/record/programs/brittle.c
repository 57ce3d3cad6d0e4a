// usage: brittle [FILE [SIZE]]    Fails at the first EINTR, short transfer or stray signal.
// With FILE, it runs until that exists. SIZE is that of its transfers.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(holds) ((holds) ? (void)0 : (printf("failed: %s: %m\n", #holds), exit(1)))

static char buffer[1 << 18];
static volatile unsigned long sink;

static void on_signal(int number) { CHECK(!"a stray signal"); }

int main(int argc, char **argv) {
  alarm(600);
  int ends[2], poller = epoll_create1(0), zeros = open("/dev/zero", O_RDONLY);
  long size = argc > 2 ? atol(argv[2]) : sizeof buffer;
  struct epoll_event event;
  CHECK(pipe(ends) == 0);
  if (fork() == 0) {
    close(ends[1]);
    while (read(ends[0], buffer, sizeof buffer) > 0) continue;
    return 0;
  }
  // Untraced, the exit of a child does not wake a process that ignores SIGCHLD.
  if (fork() == 0) return usleep(20000);
  CHECK(epoll_wait(poller, &event, 1, 100) == 0);
  CHECK(wait(NULL) > 0);

  signal(SIGIO, on_signal);
  close(creat("ready", 0666));
  for (int round = 0; argc > 1 ? access(argv[1], F_OK) : round < 1000; round++) {
    for (int i = 0; i < (round % 20 ? 20000 : 2000000); i++) sink = sink * 5 + 1;
    CHECK(epoll_wait(poller, &event, 1, round % 20 == 0) == 0);
    CHECK(read(zeros, buffer, size) == size);
    CHECK(write(ends[1], buffer, size) == size);
  }
  close(ends[1]);
  CHECK(wait(NULL) > 0);
  puts("undisturbed");
}
