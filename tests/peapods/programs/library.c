/* Seeded use of the heap and of <string.h>, in pods. Both builds must print the same. */
#define _GNU_SOURCE
#include <pudica/pod.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define BLOCKS 16
#define TEXT 1400

static unsigned long seed = 1;
PUDICA_POD_ALLOW(seed);

static size_t below(size_t limit) {
  seed = seed * 6364136223846793005 + 1442695040888963407;
  return (seed >> 33) % limit;
}

static void expect(int condition) {
  if (!condition) abort();
}

static void expect_filled(const unsigned char* block, size_t size, int byte) {
  for (size_t i = 0; i < size; i++) expect(block[i] == byte);
}

PUDICA_POD static unsigned long churn(void) {
  unsigned char* blocks[BLOCKS] = {0};
  size_t sizes[BLOCKS] = {0};

  for (int turn = 0; turn < 3000; turn++) {
    const size_t i = below(BLOCKS), size = 1 + below(300), alignment = 8 << below(6),
                 way = below(4);

    expect_filled(blocks[i], sizes[i], (int)i + 1);
    if (way == 0) {
      blocks[i] = realloc(blocks[i], size);
      expect_filled(blocks[i], size < sizes[i] ? size : sizes[i], (int)i + 1);
    } else {
      free(blocks[i]);
    }
    if (way == 1) expect_filled(blocks[i] = calloc(size, 1), size, 0);
    if (way == 2) expect(posix_memalign((void**)&blocks[i], alignment, size) == 0);
    if (way == 3) blocks[i] = aligned_alloc(alignment, size);
    expect((uintptr_t)blocks[i] % (way >= 2 ? alignment : 16) == 0);
    memset(blocks[i], (int)i + 1, sizes[i] = size);
  }
  for (size_t i = 0; i < BLOCKS; i++) free(blocks[i]);
  return seed;
}

PUDICA_POD static uintptr_t first_address(void) {
  void* const block = malloc(20000);
  const uintptr_t address = (uintptr_t)block;

  free(block);
  return address;
}

static long sign_of(int number) { return (number > 0) - (number < 0); }
static long offset(const void* found, const char* text) {
  return found ? (const char*)found - text : -1;
}

static long try_one(char* a, char* b) {
  const size_t size = below(TEXT / 2), at = below(TEXT / 2);
  const int letter = "ab\xfe"[below(4)];

  switch (below(14)) {
    case 0:
      return offset(memmove(a + at, a + below(TEXT / 2), size), a);
    case 1:
      return offset(memcpy(b + at, a, size), b);
    case 2:
      return offset(memset(a + at, letter, size), a);
    case 3:
      return sign_of(memcmp(a + at, b + at, size % 8));
    case 4:
      return offset(memchr(a + at, letter, size % 8), a) + offset(memrchr(a, letter, size), a);
    case 5:
      return (long)(strlen(a + at) + strnlen(b + at, size % 8));
    case 6:
      return sign_of(strcmp(a + at, b + at)) + 3 * sign_of(strncmp(a + at, b, size % 4));
    case 7:
      return offset(strchr(a + at, letter), a) + 3 * offset(strrchr(a + at, letter), a);
    case 8:
      return offset(strstr(a, b + TEXT - 1 - size % 5), a);
    case 9:
      return offset(strcpy(b + at, a + TEXT - 1 - size), b);
    case 10:
      return offset(stpcpy(b + at, a + TEXT - 1 - size), b);
    case 11:
      return offset(strncpy(b + at, a + size, size), b);
    case 12:
      return (long)wcslen(&L"wide\0text"[size % 9]);
    default:
      explicit_bzero(a + at, size % 20);
  }
  return 0;
}

PUDICA_POD static unsigned long strings(void) {
  char a[TEXT] = {0}, b[TEXT] = {0};
  unsigned long sum = 0;

  for (int turn = 0; turn < 1000; turn++) {
    for (size_t i = 0; i < TEXT - 1; i++) {
      a[i] = below(40) ? "ab\xfe"[below(3)] : 0;
      b[i] = below(5) ? a[i] : 'a';
    }
    sum = sum * 31 + try_one(a, b);
    for (size_t i = 0; i < TEXT; i++) sum = sum * 31 + a[i] + 3 * b[i];
  }
  return sum;
}

int main(void) {
  const uintptr_t first = first_address();

  printf("%lu\n", churn());
  /* Once all is free, the secret heap is as short as it was. */
  expect(!pudica_pod_status().sealed || first_address() == first);
  printf("%lu\n", strings());
  return 0;
}
