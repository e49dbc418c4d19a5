#include "peapods/runtime/pausing.h"

#include "peapods/runtime/frame.h"

/* The floor sinks this far past the stack pointer, so that it seldom has to. */
#define FLOOR_STRIDE 256
/* A function's frame is in use before the function looks at the floor. */
#define FRAME_MARGIN (64 << 10)

void pudica_pod_ask(enum pod_request request) {
  pudica_pods.request = request;
  pudica_pod_switch(&pudica_pods.pod_stack, pudica_pods.step_stack);
}

void pudica_pod_read_meter(void) {
  const uint8_t* const floor = (uint8_t*)__builtin_frame_address(0) - FLOOR_STRIDE;

  if ((uintptr_t)floor < pudica_pod_meter.stack_floor) {
    pudica_pod_meter.stack_floor = (uintptr_t)floor;
  }
  if (floor - FRAME_MARGIN < pudica_pods.ready_begin) {
    pudica_pods.wanted = floor - FRAME_MARGIN;
    pudica_pod_ask(REQUEST_GROW);
  } else if (pudica_pod_meter.fuel < 0) {
    pudica_pod_ask(REQUEST_SPLIT);
  }
}

void pudica_pod_main(void) {
  pudica_pods.call.entry(pudica_pods.call.frame);
  pudica_pod_ask(REQUEST_DONE);
}

void pudica_pod_stop(const char* deed) {
  pudica_pods.deed = deed;
  for (;;) pudica_pod_ask(REQUEST_STOP);
}

const uint32_t* pudica_pod_ask_cpuid(uint32_t leaf, uint32_t subleaf) {
  pudica_pods.cpuid[0] = leaf;
  pudica_pods.cpuid[2] = subleaf;
  pudica_pod_ask(REQUEST_CPUID);
  return pudica_pods.cpuid;
}
