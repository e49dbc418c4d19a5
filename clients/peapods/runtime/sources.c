#include "peapods/runtime/sources.h"

#include <errno.h>

#include "engine/machine/bytes.h"
#include "peapods/runtime/pausing.h"
#include "peapods/runtime/steps.h"
#include "peapods/runtime/strings.h"

#define RANDOM_PIECE 256

static bool lies_within(const uint8_t* bytes, size_t size, const uint8_t* begin,
                        const uint8_t* end) {
  return bytes >= begin && bytes <= end && size <= (size_t)(end - bytes);
}

bool pudica_pod_is_secret(const void* bytes, size_t size) {
  if (lies_within(bytes, size, __builtin_frame_address(0), pudica_pods.arena.end)) return true;
  for (const struct region* region = pudica_pods.arena.next; region; region = region->next) {
    if (lies_within(bytes, size, region->begin, region->end)) return true;
  }
  return false;
}

static ssize_t refuse(int error_number) {
  pudica_pods.call.error_number = error_number;
  return -1;
}

/* The kernel cannot write into a transaction, so each piece crosses one locked page. */
ssize_t pudica_secret_read_inside(const char* path, void* secret, size_t capacity) {
  const size_t path_size = pudica_pod_strnlen(path, POD_PAGE) + 1;
  size_t size = 0;

  if (!pudica_pod_is_secret(secret, capacity)) return refuse(EFAULT);
  if (path_size > POD_PAGE) return refuse(ENAMETOOLONG);
  copy_bytes(pudica_pods.file.page, path, path_size);
  pudica_pods.file.descriptor = -1;
  for (;;) {
    pudica_pods.file.room = capacity - size;
    pudica_pod_ask(REQUEST_READ);
    const ssize_t got = pudica_pods.file.got;
    if (got == 0) return (ssize_t)size;
    if (got < 0) {
      pudica_pod_memset(secret, 0, size);
      return refuse((int)-got);
    }
    copy_bytes((uint8_t*)secret + size, pudica_pods.file.page, got);
    clear_bytes(pudica_pods.file.page, got);
    size += got;
  }
}

void pudica_secret_random_inside(void* secret, size_t size) {
  uint8_t* bytes = secret;

  while (size >= PUDICA_POD_GRAIN) {
    const size_t piece = size < RANDOM_PIECE ? size & -PUDICA_POD_GRAIN : RANDOM_PIECE;

    clear_bytes(bytes, piece);
    pudica_pod_draw(bytes, piece);
    bytes += piece;
    size -= piece;
    spend(2 * piece);
  }
  if (size > 0) {
    uint8_t block[PUDICA_POD_GRAIN] = {0};

    pudica_pod_draw(block, sizeof block);
    copy_bytes(bytes, block, size);
  }
}
