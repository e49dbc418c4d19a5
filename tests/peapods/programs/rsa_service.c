/*
 * The RSA example as a service: rsa_service KEY.pem answers each line of its input with one.
 *
 *   sign HEX, decrypt HEX       the result in hex
 *   time sign|decrypt N HEX     the nanoseconds that N of them take
 *   status                      transactional, steps, aborts and widest_step
 *   over-read FILE              writes what lies beyond three ordinary buffers, as Heartbleed did
 *   crash                       no answer
 */
#define main example_main
#include "examples/rsa.c"
#undef main

#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define REACH (256 << 10)
#define PAGE 4096

static unsigned char input[MBEDTLS_MPI_MAX_SIZE], output[MBEDTLS_MPI_MAX_SIZE];

static size_t operate(const char* operation, const char* hex) {
  size_t size = strlen(hex) / 2;

  for (size_t i = 0; i < size; i++) sscanf(hex + 2 * i, "%2hhx", &input[i]);
  if ((strcmp(operation, "sign") == 0 ? sign : decrypt)(input, output, &size) != 0) exit(1);
  return size;
}

static long long now(void) {
  struct timespec time;

  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* The kernel does the reading, so that a page which is not there is merely left out. */
static void write_around(int file, const void* buffer) {
  const uintptr_t middle = (uintptr_t)buffer & -PAGE;

  for (uintptr_t page = middle - REACH; page < middle + REACH; page += PAGE) {
    if (write(file, (void*)page, PAGE) != PAGE) continue;
  }
}

static void over_read(const char* path, const char* heap_buffer) {
  const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

  write_around(file, heap_buffer);
  write_around(file, input);
  write_around(file, &file);
  close(file);
}

int main(int argc, char** argv) {
  char* line = NULL;
  size_t room = 0;

  if (argc != 2 || load(argv[1]) != 0) return 2;
  while (getline(&line, &room, stdin) > 0) {
    const char* command = strtok(line, " \n");
    const char* word = strtok(NULL, " \n");

    if (strcmp(command, "crash") == 0) abort();
    if (strcmp(command, "over-read") == 0) {
      over_read(word, line);
    } else if (strcmp(command, "status") == 0) {
      const struct pudica_pod_status status = pudica_pod_status();

      printf("%d %lu %lu %zu", status.transactional, status.steps, status.aborts,
             status.widest_step);
    } else if (strcmp(command, "time") == 0) {
      const int count = atoi(strtok(NULL, " \n"));
      const char* hex = strtok(NULL, " \n");
      const long long start = now();

      for (int i = 0; i < count; i++) operate(word, hex);
      printf("%lld", now() - start);
    } else {
      const size_t size = operate(command, word);

      for (size_t i = 0; i < size; i++) printf("%02x", output[i]);
    }
    putchar('\n');
    fflush(stdout);
  }
  return 0;
}
