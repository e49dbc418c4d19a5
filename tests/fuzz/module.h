// Calls to the kernel module of kernel/machine.h. All jobs reach the engine this way.
#pragma once

#include <optional>

#include "fuzz.h"
#include "kernel/machine.h"
#include "module/uapi.h"
#include "reference.h"

namespace pudica::fuzz {

// Made once, from a fixed seed.
struct EngineKeys {
  reference::MasterKey master;
  reference::MasterKey next_master;
  reference::RsaKey import_key;

  static const EngineKeys& get();
  [[nodiscard]] reference::Key plain_import_key() const;
};

struct Job {
  uint32_t operation = 0;
  std::string key;
  std::string input;
};

// A caller's memory, built from the front.
struct Image {
  std::string bytes;

  // Each returns the address of what it added.
  uint64_t add(std::string_view more);
  uint64_t add_load(const reference::MasterKey& master);
  uint64_t add_run(const std::vector<Job>& jobs, const pudica_master_info& master,
                   uint32_t step_us = PUDICA_DEFAULT_STEP_US);

  long call(uint32_t command, uint64_t address, unsigned cpu = 0);

  template <typename T>
  [[nodiscard]] T read(uint64_t address) const {
    return Input(std::string_view(bytes).substr(address)).next<T>();
  }
};

pudica_ioc_state module_state();
void wipe_module();
void load_module(const reference::MasterKey& master);

struct JobOutcome {
  pudica_status status;
  std::string output;
};

JobOutcome outcome_of(const Job& job, uint32_t step_us = PUDICA_DEFAULT_STEP_US, unsigned cpu = 0);

// The output, or nullopt if the engine refused the job.
std::optional<std::string> run_job(const Job& job, uint32_t step_us = PUDICA_DEFAULT_STEP_US,
                                   unsigned cpu = 0);

// Whether that CPU makes the MACs of `master`.
bool holds_master(const reference::MasterKey& master, unsigned cpu = 0);

std::optional<reference::Curve> curve_of(pudica_shape shape);

// The ticket of a search that has just begun, without its tag.
std::string first_ticket(pudica_shape shape);
std::string with_tag(const std::string& ticket);

// Has the engine sign with the record, and checks that against the public part of `plain`.
bool signs_as(const std::string& record, const reference::Key& plain);

}  // namespace pudica::fuzz
