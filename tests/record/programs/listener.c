// Computes, and names each signal that it gets. It writes its pid to the file `ready`, and ends at SIGTERM or SIGINT.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "busy.h"

static volatile unsigned long sink;

static void say(const char *line) { dprintf(1, "%s\n", line); }

static void on_signal(int number) {
  say(number == SIGTSTP ? "tidying up" : strsignal(number));
  if (number == SIGTERM) _exit(0);
  if (number == SIGTSTP) raise(SIGSTOP);
}

int main(void) {
  alarm(120);
  int caught[] = {SIGUSR1, SIGTERM, SIGTSTP, SIGCONT, SIGURG, SIGIO};
  for (int i = 0; i < 6; i++) signal(caught[i], on_signal);
  FOR_SECONDS(0.2) for (long i = 0; i < 10000000; i++) sink = sink * 5 + 1;
  say("ready");
  FILE *ready = fopen("pid", "w");
  fprintf(ready, "%d\n", getpid());
  fclose(ready);
  rename("pid", "ready");
  for (;;) sink = sink * 5 + 1;
}
