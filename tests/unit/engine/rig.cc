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

pudica_engine engine_named(const std::string& name) {
  for (uint32_t engine = PUDICA_ENGINE_PORTABLE; pudica_engine_name(engine) != nullptr; engine++)
    if (name == pudica_engine_name(engine)) return static_cast<pudica_engine>(engine);
  throw std::invalid_argument("there is no engine " + name);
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
  return run({{operation, key, input, deadline_ns}})[0];
}

std::vector<Outcome> Rig::run(const std::vector<Job>& jobs) {
  std::vector<Outcome> outcomes(jobs.size(), {PUDICA_FAULT, Bytes(PUDICA_OUTPUT_MAX, 0)});
  std::vector<pudica_job> given;
  std::vector<pudica_status> statuses(jobs.size());
  given.reserve(jobs.size());
  for (const Job& job : jobs) {
    given.push_back({.operation = job.operation,
                     .key_size = static_cast<uint32_t>(job.key.size()),
                     .input_size = static_cast<uint32_t>(job.input.size()),
                     .output_size = PUDICA_OUTPUT_MAX,
                     .key = reinterpret_cast<const uint8_t*>(job.key.data()),
                     .input = reinterpret_cast<const uint8_t*>(job.input.data()),
                     .output = reinterpret_cast<uint8_t*>(outcomes[given.size()].output.data()),
                     .deadline_ns = job.deadline_ns});
  }
  pudica_master_key_load(reinterpret_cast<const uint8_t*>(master.key.data()));
  pudica_run_jobs(core_, given.data(), statuses.data(), given.size());
  if (after_run) after_run();
  pudica_master_key_wipe();
  for (size_t i = 0; i < jobs.size(); i++) {
    outcomes[i].status = statuses[i];
    outcomes[i].output.resize(given[i].output_size);
  }
  return outcomes;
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

void pudica_host_step_end(void* host) {
  if (const auto& hook = static_cast<Rig*>(host)->after_step) hook();
}

uint64_t pudica_host_now_ns(void* host) { return static_cast<Rig*>(host)->now_ns; }

void pudica_host_sleep_ns(void* host, uint64_t duration) {
  static_cast<Rig*>(host)->now_ns += duration;
}
