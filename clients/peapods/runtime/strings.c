#include "peapods/runtime/strings.h"

#include "peapods/runtime/pausing.h"

#define CYCLES_PER_BYTE 2
/* Copies and fills may be split once in so many bytes. */
#define PIECE 512
#define BYTES_PER_CYCLE 8

/* Word by word: REP MOVS and STOS take longer to start than most of these take in all. */
typedef uint64_t word __attribute__((may_alias, aligned(1)));
#define LINE_WORDS (CACHE_LINE / sizeof(word))

static inline void copy_piece(word* to, const word* from, size_t size) {
  for (; size >= CACHE_LINE; size -= CACHE_LINE) {
#pragma GCC unroll 8
    for (size_t i = 0; i < LINE_WORDS; i++) *to++ = *from++;
  }
  for (; size >= sizeof(word); size -= sizeof(word)) *to++ = *from++;
  for (size_t i = 0; i < size; i++) ((uint8_t*)to)[i] = ((const uint8_t*)from)[i];
}

static inline void fill_piece(word* to, uint64_t filling, size_t size) {
  for (; size >= CACHE_LINE; size -= CACHE_LINE) {
#pragma GCC unroll 8
    for (size_t i = 0; i < LINE_WORDS; i++) *to++ = filling;
  }
  for (; size >= sizeof(word); size -= sizeof(word)) *to++ = filling;
  while (size--) ((uint8_t*)to)[size] = (uint8_t)filling;
}

void* pudica_pod_memmove(void* to, const void* from, size_t size) {
  uint8_t* target = to;
  const uint8_t* source = from;

  if ((uintptr_t)to - (uintptr_t)from < size) {
    while (size--) {
      target[size] = source[size];
      spend(CYCLES_PER_BYTE);
    }
    return to;
  }
  for (; size > PIECE; size -= PIECE, target += PIECE, source += PIECE) {
    copy_piece((word*)target, (const word*)source, PIECE);
    spend(PIECE / BYTES_PER_CYCLE);
  }
  copy_piece((word*)target, (const word*)source, size);
  spend(size / BYTES_PER_CYCLE);
  return to;
}

void* pudica_pod_memset(void* to, int byte, size_t size) {
  const uint64_t filling = (uint8_t)byte * 0x0101010101010101ULL;
  uint8_t* target = to;

  for (; size > PIECE; size -= PIECE, target += PIECE) {
    fill_piece((word*)target, filling, PIECE);
    spend(PIECE / BYTES_PER_CYCLE);
  }
  fill_piece((word*)target, filling, size);
  spend(size / BYTES_PER_CYCLE);
  return to;
}

/* From the end, so that the first difference is the one that stays. */
int pudica_pod_memcmp(const void* first, const void* second, size_t size) {
  int result = 0;

  while (size--) {
    const int difference = ((const uint8_t*)first)[size] - ((const uint8_t*)second)[size];
    int equal = ((difference & 0xff) - 1) >> 8;

    __asm__("" : "+r"(equal)); /* so that the mask does not become a branch */
    result = (result & equal) | difference;
    spend(CYCLES_PER_BYTE);
  }
  return result;
}

void* pudica_pod_memchr(const void* bytes, int byte, size_t size) {
  for (const uint8_t* at = bytes; size--; at++) {
    if (*at == (uint8_t)byte) return (void*)at;
    spend(CYCLES_PER_BYTE);
  }
  return NULL;
}

void* pudica_pod_memrchr(const void* bytes, int byte, size_t size) {
  while (size--) {
    if (((const uint8_t*)bytes)[size] == (uint8_t)byte) return (uint8_t*)bytes + size;
    spend(CYCLES_PER_BYTE);
  }
  return NULL;
}

size_t pudica_pod_wcslen(const wchar_t* text) {
  size_t length = 0;

  for (; text[length]; length++) spend(CYCLES_PER_BYTE);
  return length;
}

size_t pudica_pod_strnlen(const char* text, size_t limit) {
  const char* const end = pudica_pod_memchr(text, 0, limit);

  return end ? (size_t)(end - text) : limit;
}

size_t pudica_pod_strlen(const char* text) { return pudica_pod_strnlen(text, SIZE_MAX); }

int pudica_pod_strncmp(const char* first, const char* second, size_t limit) {
  for (; limit--; first++, second++) {
    if (*first != *second || !*first) return (uint8_t)*first - (uint8_t)*second;
    spend(CYCLES_PER_BYTE);
  }
  return 0;
}

int pudica_pod_strcmp(const char* first, const char* second) {
  return pudica_pod_strncmp(first, second, SIZE_MAX);
}

char* pudica_pod_strchr(const char* text, int character) {
  for (; *text != (char)character; text++) {
    if (!*text) return NULL;
    spend(CYCLES_PER_BYTE);
  }
  return (char*)text;
}

char* pudica_pod_strrchr(const char* text, int character) {
  return pudica_pod_memrchr(text, character, pudica_pod_strlen(text) + 1);
}

char* pudica_pod_strstr(const char* text, const char* sought) {
  const size_t size = pudica_pod_strlen(sought);

  for (; pudica_pod_strncmp(text, sought, size) != 0; text++) {
    if (!*text) return NULL;
    spend(CYCLES_PER_BYTE);
  }
  return (char*)text;
}

char* pudica_pod_stpcpy(char* to, const char* from) {
  const size_t size = pudica_pod_strlen(from);

  return (char*)pudica_pod_memmove(to, from, size + 1) + size;
}

char* pudica_pod_strncpy(char* to, const char* from, size_t size) {
  const size_t copied = pudica_pod_strnlen(from, size);

  pudica_pod_memset(to + copied, 0, size - copied);
  return pudica_pod_memmove(to, from, copied);
}
