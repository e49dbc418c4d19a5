#include "peapods/runtime/requests.h"

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "peapods/runtime/failure.h"
#include "peapods/runtime/memory.h"
#include "peapods/runtime/preload.h"
#include "peapods/runtime/steps.h"

#define PRELOADS_PER_FULL_ONE 4

/* Returns the piece's size, or an errno value, negated. It asks for a byte too many, to see one. */
static ssize_t read_piece(int* descriptor, uint8_t* page, size_t room) {
  if (*descriptor < 0) {
    *descriptor = (int)TEMP_FAILURE_RETRY(open((char*)page, O_RDONLY | O_CLOEXEC | O_NOCTTY));
    explicit_bzero(page, POD_PAGE);
    if (*descriptor < 0) return -errno;
  }
  ssize_t got = TEMP_FAILURE_RETRY(read(*descriptor, page, room < POD_PAGE ? room + 1 : POD_PAGE));
  if (got < 0) got = -errno;
  if (got > (ssize_t)room) {
    explicit_bzero(page, POD_PAGE);
    got = -EFBIG;
  }
  if (got <= 0) close(*descriptor);
  return got;
}

bool pudica_pod_serve(void) {
  struct pod_state* const pods = &pudica_pods;

  for (;;) {
    pudica_key_thread_call(&pods->mailbox, pudica_pod_run, NULL);
    switch (pods->request) {
      case REQUEST_SPLIT:
        break;
      case REQUEST_DONE:
        return true;
      case REQUEST_GIVE_UP:
        /* A piece of a file may still wait there. */
        explicit_bzero(pods->file.page, POD_PAGE);
        return false;
      case REQUEST_GROW:
        pudica_pod_grow(pods->wanted);
        break;
      case REQUEST_READ:
        pods->file.got = read_piece(&pods->file.descriptor, pods->file.page, pods->file.room);
        break;
      case REQUEST_CPUID:
        __cpuid_count(pods->cpuid[0], pods->cpuid[2], pods->cpuid[0], pods->cpuid[1],
                      pods->cpuid[2], pods->cpuid[3]);
        break;
      case REQUEST_PRELOAD:
        pudica_pod_touch_secret_memory();
        pudica_pod_preload(pods->blind_aborts % (PRELOADS_PER_FULL_ONE * ABORTS_PER_PRELOAD)
                               ? PRELOAD_ARGUMENTS
                               : PRELOAD_ALL);
        break;
      case REQUEST_STOP:
        pudica_pod_fail("pod '%s' %s%s", pods->call.name, pods->deed,
                        pods->quotation ? pods->quotation : "");
    }
  }
}
