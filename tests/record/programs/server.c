// A server with 64 threads on loopback, and a forked client with as many. Any failed call, even EINTR, is fatal.
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(holds) ((holds) ? (void)0 : (printf("failed: %s: %m\n", #holds), exit(1)))

enum { THREADS = 64, REQUESTS = 100 };

static struct sockaddr_in address = {.sin_family = AF_INET};
static int listener;
static unsigned long total;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void add(unsigned long value) {
  pthread_mutex_lock(&lock);
  total += value;
  pthread_mutex_unlock(&lock);
}

static void *serve(void *unused) {
  // As in many servers, the workers block every signal that they can.
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, NULL);
  int connection = accept(listener, NULL, NULL), poller = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN};
  CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, connection, &event) == 0);
  for (int i = 0; i < REQUESTS; i++) {
    unsigned long value;
    CHECK(epoll_wait(poller, &event, 1, 600000) == 1);
    CHECK(read(connection, &value, 8) == 8);
    for (int j = 0; j < 20000; j++) value = value & 1 ? value * 3 + 1 : value / 2 + j;
    add(value);
    CHECK(write(connection, &value, 8) == 8);
  }
  // No signal of the recorder is left waiting. The client's SIGCHLD may be, since ptrace queues ignored signals.
  CHECK(sigpending(&signals) == 0 && sigdelset(&signals, SIGCHLD) == 0 && sigisemptyset(&signals));
  return NULL;
}

static void *ask(void *seed) {
  int connection = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(connect(connection, (struct sockaddr *)&address, sizeof address) == 0);
  for (unsigned long i = 0, value = (unsigned long)seed; i < REQUESTS; i++) {
    CHECK(write(connection, &value, 8) == 8 && read(connection, &value, 8) == 8);
    add(value);
  }
  return NULL;
}

int main(void) {
  socklen_t size = sizeof address;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  listener = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, THREADS) == 0);
  CHECK(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
  int is_server = fork() != 0, status = 0;
  alarm(600);
  pthread_t threads[THREADS];
  for (long i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, is_server ? serve : ask, (void *)i) == 0);
  for (long i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  CHECK(!is_server || (wait(&status) > 0 && status == 0));
  printf("%lu\n", total);
}
