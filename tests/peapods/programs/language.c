/* C of many kinds, in pods. It must print the same whichever compiler builds it. */
#include <cpuid.h>
#include <errno.h>
#include <pudica/pod.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SHOW(value) printf("%s = %llu\n", #value, (unsigned long long)(value))

struct big {
  long words[40];
};

static PUDICA_SECRET unsigned long counter;
PUDICA_SECRET unsigned char table[300];

PUDICA_POD static unsigned long count(void) {
  static PUDICA_SECRET unsigned long calls;

  return counter += ++calls;
}

PUDICA_POD static void fill(unsigned char* bytes, size_t size, int start) {
  for (size_t i = 0; i < size; i++) bytes[i] = (unsigned char)(start + 7 * i);
}

PUDICA_POD static unsigned long hash(const unsigned char* bytes, size_t size) {
  unsigned long sum = 0;

  while (size--) sum = sum * 1099511628211 + *bytes++;
  return sum;
}

PUDICA_POD static double mixed(signed char a, unsigned short b, float c, double d, long e, _Bool f,
                               long g, long h, long i, __int128 j) {
  return a + b + c * d + (double)(e + f + g + h + i + (long)(j >> 64));
}

PUDICA_POD static struct big by_value(struct big in) {
  struct big out;

  for (int i = 0; i < 40; i++) out.words[i] = in.words[39 - i]++;
  return out;
}

PUDICA_POD static unsigned long deep(unsigned depth) {
  volatile char frame[500] = {(char)depth};

  return depth ? deep(depth - 1) * 3 + frame[0] : 1;
}

static long sum_of(int count, ...) {
  va_list arguments;
  long sum = 0;

  va_start(arguments, count);
  while (count--) sum += va_arg(arguments, long);
  va_end(arguments);
  return sum;
}

static long twice(long x) { return 2 * x; }
static long square(long x) { return x * x; }
static long (*volatile steps[])(long) = {twice, square};

PUDICA_POD static long through_pointers(long x) {
  return sum_of(9, steps[0](x), steps[1](x), 1L, 2L, 3L, 4L, 5L, 6L, x);
}

PUDICA_POD static unsigned long variable_length(size_t size) {
  unsigned char bytes[size];
  unsigned long (*volatile another_pod)(const unsigned char*, size_t) = hash;

  fill(bytes, size, 3);
  return another_pod(bytes, size);
}

/* A loop with two ways in. */
PUDICA_POD static unsigned tangled(unsigned turns) {
  unsigned x = 1;

  if (turns % 2) goto odd;
even:
  x = x * 5 + 1;
odd:
  x ^= x >> 3;
  if (turns--) goto even;
  return x;
}

PUDICA_POD static unsigned long divide(unsigned __int128 a, unsigned long b) {
  return a / b + a % b;
}

PUDICA_POD static unsigned vendor(double beside) {
  unsigned a, b, c, d;

  __cpuid(0, a, b, c, d);
  return (a ^ b ^ c ^ d) + (unsigned)(beside * 3);
}

PUDICA_POD static int swap_errno(void) {
  const int before = errno;

  errno = ERANGE;
  return before;
}

static unsigned long with_locals(int depth) {
  PUDICA_SECRET unsigned char key[24] = {0};
  PUDICA_SECRET _Alignas(256) unsigned char aligned[5 + depth];
  unsigned long sum = hash(key, sizeof key);

  for (int turn = 0; turn < 3; turn++) {
    PUDICA_SECRET unsigned char fresh[8] = {0};

    sum += hash(fresh, sizeof fresh);
    fill(turn % 2 ? fresh : key, 8, depth);
  }
  fill(aligned, sizeof aligned, 1);
  if (depth > 0) sum += with_locals(depth - 1);
  return sum + hash(key, sizeof key) + hash(aligned, sizeof aligned);
}

int main(void) {
  struct big big = {{1, 2, 3}};
  unsigned char* heap = pudica_secret_alloc(100000);

  SHOW(count());
  SHOW(count());
  fill(table, sizeof table, 1);
  SHOW(hash(table + 1, sizeof table - 1));
  SHOW(hash(heap, 1000));
  fill(heap + 99000, 1000, 2);
  SHOW(hash(heap + 99000, 1000));
  pudica_secret_free(heap);
  SHOW(mixed(-3, 65535, 1.5F, 4, 5, 1, 6, 7, 8, (__int128)9 << 64));
  SHOW(by_value(big).words[38] + big.words[1]);
  SHOW(deep(400));
  SHOW(through_pointers(9));
  SHOW(variable_length(5000));
  SHOW(tangled(100001));
  SHOW(divide((unsigned __int128)12345 << 70, 1000003));
  SHOW(vendor(7));
  errno = EDOM;
  SHOW(swap_errno());
  SHOW(errno);
  SHOW(with_locals(2));
  return 0;
}
