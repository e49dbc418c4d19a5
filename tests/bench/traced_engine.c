/*
 * traced_engine OPERATION JOBS KEY_FILE INPUT_FILE, for prediction.py.
 *
 * It is linked with an engine, today's or the first release's, whose basic blocks write their
 * numbers at `trace`. It runs the jobs twice, and prints the numbers of the second time.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine.h"
#include "host.h"

#define AVX512_ENGINE 2
#define MOST_JOBS 8

static uint32_t blocks[1 << 25];
uint32_t* trace = blocks;
size_t trace_stride = 0;

bool pudica_host_random(void* host, uint8_t* out, size_t size) {
  memset(out, 1, size);
  return true;
}
bool pudica_host_step_begin(void* host) { return true; }
void pudica_host_step_end(void* host) {}
uint64_t pudica_host_now_ns(void* host) { return 0; }
void pudica_host_sleep_ns(void* host, uint64_t duration) {}

static uint32_t read_file(const char* path, uint8_t* bytes, size_t room) {
  return (uint32_t)fread(bytes, 1, room, fopen(path, "rb"));
}

static void run(struct pudica_core* core, struct pudica_job job, uint32_t count) {
  struct pudica_job jobs[MOST_JOBS];
  enum pudica_status statuses[MOST_JOBS];

  for (uint32_t i = 0; i < count; i++) jobs[i] = job;
#ifdef PUDICA_GROUP_MAX
  pudica_run_jobs(core, jobs, statuses, count);
#else
  for (uint32_t i = 0; i < count; i++) statuses[i] = pudica_run(core, &jobs[i]);
#endif
  for (uint32_t i = 0; i < count; i++) {
    if (statuses[i] != PUDICA_OK) exit(statuses[i]);
  }
}

int main(int argc, char** argv) {
  static _Alignas(PUDICA_CORE_ALIGNMENT) uint8_t memory[PUDICA_CORE_SIZE];
  static uint8_t key[PUDICA_KEY_MAX], input[PUDICA_INPUT_MAX], output[PUDICA_OUTPUT_MAX];
  const struct pudica_settings settings = {AVX512_ENGINE, ~0U, 0, PUDICA_DEFAULT_STEP_US, 1};
  const struct pudica_job job = {.operation = atoi(argv[1]),
                                 .key = key,
                                 .key_size = read_file(argv[3], key, sizeof key),
                                 .input = input,
                                 .input_size = read_file(argv[4], input, sizeof input),
                                 .output = output,
                                 .output_size = sizeof output};

  pudica_engine_init();
  struct pudica_core* const core = pudica_core_init(memory, &settings, NULL);
  pudica_core_expect(core, &(struct pudica_master_info){.epoch = 1});
  run(core, job, atoi(argv[2]));
  trace_stride = sizeof *trace;
  run(core, job, atoi(argv[2]));
  fwrite(blocks, sizeof *blocks, trace - blocks, stdout);
  return 0;
}
