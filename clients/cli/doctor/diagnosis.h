// What protection a host can reach, and what holds it back.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/doctor/host.h"

namespace pudica::cli::doctor {

enum class Level : uint8_t {
  kOk,
  kLimit,    // a protection is out of reach
  kRisk,     // something weakens the protection that there is
  kUnknown,  // it cannot be told from here
};

struct Finding {
  std::string check;  // stable, for scripts
  Level level = Level::kOk;
  std::string detail;
  std::string fix;  // empty only with kOk
};

struct Diagnosis {
  bool can_run = false;
  // What a daemon would get if it started now.
  bool debug_registers = false;
  bool registers_only = false;
  bool transactional = false;
  bool virtualized = false;
  std::vector<Finding> findings;
};

Diagnosis diagnose(const Host& host);

std::string_view name_of(Level level);

// The two halves of diagnose(), and what they share.
std::vector<Finding> check_cpu(const Host& host);
std::vector<Finding> check_kernel(const Host& host);
std::string add_boot_option(std::string_view option);

}  // namespace pudica::cli::doctor
