/* process CASE [FILE]: pods beside threads, signals, forks and files. It prints what it saw. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <pudica/pod.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static PUDICA_SECRET unsigned long total;
static PUDICA_SECRET unsigned char buffer[10000];
static const char* path;
static volatile sig_atomic_t signals;
static pthread_t main_thread;

PUDICA_POD static unsigned long add(int times) {
  for (volatile int i = 0; i < times; i++) ++*(volatile unsigned long*)&total;
  return total;
}

PUDICA_POD static void await_signals(int count) {
  while (signals < count) {
  }
}

PUDICA_POD static void publish(void* out, size_t size) { memcpy(out, buffer, size); }

PUDICA_POD static uintptr_t address_of_total(void) { return (uintptr_t)&total; }

static void* add_often(void* unused) {
  for (int i = 0; i < 200; i++) add(1000);
  return unused;
}

static void threads(void) {
  pthread_t each[8];

  for (int i = 0; i < 8; i++) pthread_create(&each[i], NULL, add_often, NULL);
  /* A thread that waits for a pod is not cancelled there, so the turn is not lost with it. */
  pthread_cancel(each[0]);
  for (int i = 0; i < 8; i++) pthread_join(each[i], NULL);
  printf("%lu\n", add(0));
}

static void count_signal(int number) {
  if (number == SIGALRM && pthread_equal(pthread_self(), main_thread)) signals++;
}

static void call_pod(int number) { add(number); }

static void while_signalled(void (*handler)(int)) {
  const struct itimerval often = {{0, 2000}, {0, 2000}};

  add(7);
  signal(SIGALRM, handler);
  setitimer(ITIMER_REAL, &often, NULL);
  await_signals(20);
  printf("%lu\n", add(0));
}

static void signalled(void) { while_signalled(count_signal); }
static void pod_in_handler(void) { while_signalled(call_pod); }

static void in_child(pid_t child, void (*work)(void)) {
  int status;

  if (child == 0) {
    work();
    exit(0);
  }
  waitpid(child, &status, 0);
  printf("child %d, parent %lu\n", WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status),
         add(1));
}

static void add_ten(void) { printf("%lu\n", add(10)); }

static void fork_first(void) {
  pudica_pod_status();
  in_child(fork(), add_ten);
}

static void bare_fork_first(void) {
  pudica_pod_status();
  in_child(_Fork(), add_ten);
}

static void fork_later(void) {
  add(5);
  in_child(fork(), add_ten);
}

static uintptr_t address;
static void* block;

static void look_and_tidy(void) {
  printf("%lu\n", *(unsigned long*)address);
  pudica_secret_free(block);
}

static void child_tidies(void) {
  add(5);
  address = address_of_total();
  block = pudica_secret_alloc(8);
  in_child(fork(), look_and_tidy);
}

static void change_user(void) {
  add(5);
  if (setgid(65534) != 0 || setuid(65534) != 0) exit(1);
  printf("%lu\n", add(1));
  fflush(stdout);
  if (system("grep -h ^Uid: /proc/$PPID/task/*/status") != 0) exit(1);
}

static void exec_echo(void) { execlp("echo", "echo", "another program", NULL); }

static void exec_after_fork(void) {
  add(5);
  in_child(fork(), exec_echo);
}

PUDICA_POD static int fetch(const volatile int* from) { return *from; }

static void say_handled(int number) { _exit(number); }

static void fault(void) {
  signal(SIGSEGV, say_handled);
  fetch(NULL);
}

static void end_main_thread(void) {
  add(1);
  puts("ending");
  fflush(stdout);
  pthread_exit(NULL);
}

static void overwrite(void) {
  add(5);
  *(unsigned long*)address_of_total() = 9;
  add(1);
}

static void status(void) {
  add(1000000);
  const struct pudica_pod_status now = pudica_pod_status();
  printf("sealed %d, transactional %d, steps %lu\n", now.sealed, now.transactional, now.steps);
}

static void require(void) {
  pudica_pod_require_transactions();
  status();
}

static void read_file(void) {
  static unsigned char copy[sizeof buffer];
  const ssize_t size = pudica_secret_read(path, buffer, sizeof buffer);

  if (size < 0) fprintf(stderr, "%s", strerrorname_np(errno));
  publish(copy, sizeof copy);
  fwrite(copy, 1, size < 0 ? sizeof copy : (size_t)size, stdout);
}

static void read_into_ordinary_memory(void) {
  char ordinary[16];

  if (pudica_secret_read(path, ordinary, sizeof ordinary) < 0) puts(strerrorname_np(errno));
}

PUDICA_POD static void draw_twice(void) {
  pudica_secret_random(buffer, 4999);
  pudica_secret_random(buffer + 4999, 4991);
}

static void random_bytes(void) {
  static unsigned char copy[sizeof buffer];

  for (int turn = 0; turn < 2; turn++) {
    draw_twice();
    publish(copy, sizeof copy);
    fwrite(copy, 1, sizeof copy, stdout);
  }
}

static void too_much(void) {
  if (!pudica_secret_alloc(64 << 20) && !pudica_secret_alloc(-1)) puts(strerrorname_np(errno));
}

#define CASE(name) \
  if (strcmp(argv[1], #name) == 0) name()

int main(int argc, char** argv) {
  path = argv[argc - 1];
  main_thread = pthread_self();
  CASE(threads);
  CASE(signalled);
  CASE(pod_in_handler);
  CASE(fork_first);
  CASE(bare_fork_first);
  CASE(fork_later);
  CASE(child_tidies);
  CASE(change_user);
  CASE(exec_after_fork);
  CASE(fault);
  CASE(end_main_thread);
  CASE(overwrite);
  CASE(status);
  CASE(require);
  CASE(read_file);
  CASE(read_into_ordinary_memory);
  CASE(random_bytes);
  CASE(too_much);
  return 0;
}
