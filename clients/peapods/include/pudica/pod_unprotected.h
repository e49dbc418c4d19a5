/* What <pudica/pod.h> means under PUDICA_POD_UNPROTECTED: the same results, and no protection. */
#ifndef PUDICA_POD_UNPROTECTED_H
#define PUDICA_POD_UNPROTECTED_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define PUDICA_SECRET
#define PUDICA_POD
#define PUDICA_POD_ALLOW(name) struct pudica_allowed_##name

static inline void* pudica_secret_alloc(size_t size) { return calloc(1, size); }

static inline void pudica_secret_free(void* secret) { free(secret); }

static inline ssize_t pudica_secret_read(const char* path, void* secret, size_t capacity) {
  FILE* file = fopen(path, "rb");
  size_t size;
  int failure = 0;

  if (file == NULL) return -1;
  size = fread(secret, 1, capacity, file);
  if (!ferror(file) && getc(file) != EOF) failure = EFBIG;
  if (ferror(file)) failure = errno;
  fclose(file);
  if (failure == 0) return (ssize_t)size;
  memset(secret, 0, size);
  errno = failure;
  return -1;
}

static inline void pudica_secret_random(void* secret, size_t size) {
  size_t done = 0;

  while (done < size) {
    const ssize_t got = getrandom((char*)secret + done, size - done, 0);

    if (got < 0 && errno != EINTR) abort();
    if (got > 0) done += (size_t)got;
  }
}

static inline struct pudica_pod_status pudica_pod_status(void) {
  const struct pudica_pod_status none = {false, false, false, 0, 0, 0};

  return none;
}

static inline void pudica_pod_require_transactions(void) {
  fputs("pudica: transactions are required, but this program was built without pudica-cc\n",
        stderr);
  abort();
}

#endif
