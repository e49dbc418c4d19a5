#include "rig.h"

#include <stdexcept>
#include <utility>

#include "engine/host.h"

using reference::Bytes;

pudica_settings settings_for(pudica_engine engine) {
  return {.engine = engine,
          .features = pudica_cpu_features(),
          .step_us = PUDICA_DEFAULT_STEP_US,
          .abort_limit = PUDICA_DEFAULT_ABORT_LIMIT};
}

Rig::Rig(const pudica_settings& settings)
    : core_(pudica_core_init(memory_.get(), &settings, this)) {
  static bool initialised = false;
  if (!std::exchange(initialised, true)) pudica_engine_init();
  if (core_ == nullptr) throw std::invalid_argument("the engine refuses these settings");
  const pudica_master_info info = master.info();
  pudica_core_expect(core_, &info);
}

Outcome Rig::run(pudica_operation operation, const Bytes& key, const Bytes& input,
                 uint64_t deadline_ns) {
  Bytes output(PUDICA_OUTPUT_MAX, 0);
  pudica_job job{.operation = operation,
                 .key_size = static_cast<uint32_t>(key.size()),
                 .input_size = static_cast<uint32_t>(input.size()),
                 .output_size = PUDICA_OUTPUT_MAX,
                 .key = reinterpret_cast<const uint8_t*>(key.data()),
                 .input = reinterpret_cast<const uint8_t*>(input.data()),
                 .output = reinterpret_cast<uint8_t*>(output.data()),
                 .deadline_ns = deadline_ns};
  pudica_master_key_load(reinterpret_cast<const uint8_t*>(master.key.data()));
  const pudica_status status = pudica_run(core_, &job);
  if (after_run) after_run();
  pudica_master_key_wipe();
  output.resize(job.output_size);
  return {status, std::move(output)};
}

bool pudica_host_random(void* host, uint8_t* out, size_t size) {
  for (size_t i = 0; i < size; i++)
    out[i] = static_cast<uint8_t>(static_cast<Rig*>(host)->random());
  return true;
}

bool pudica_host_step_begin(void* host) {
  const auto& hook = static_cast<Rig*>(host)->before_step;
  return !hook || hook();
}

void pudica_host_step_end(void* /*host*/) {}

uint64_t pudica_host_now_ns(void* host) { return static_cast<Rig*>(host)->now_ns; }

void pudica_host_sleep_ns(void* host, uint64_t duration) {
  static_cast<Rig*>(host)->now_ns += duration;
}
