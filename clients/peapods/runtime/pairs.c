#include "peapods/runtime/pairs.h"

#include "peapods/runtime/pausing.h"

void* pudica_pod_find(const void* original, const char* deed) {
  void* const clone = pair_of(original)->clone;

  if (!clone) pudica_pod_stop(deed);
  return clone;
}

void pudica_pod_call_inside(void (*entry)(void*), void* frame) {
  void (*const clone)(void*) = pudica_pod_find(entry, "calls a pod that pudica-cc did not link");

  clone(frame);
}
