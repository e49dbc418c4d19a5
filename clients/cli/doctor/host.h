// What the doctor may look at. Nothing here writes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pudica::cli::doctor {

struct Host {
  uint32_t features = 0;   // pudica_cpu_feature bits
  std::vector<int> cores;  // the signing CPUs; empty if they are not chosen yet
  std::string root;        // goes before every path

  // A small file without its last newline, or nothing if it cannot be read.
  [[nodiscard]] std::optional<std::string> read(std::string_view path) const;
  [[nodiscard]] bool exists(std::string_view path) const;
  [[nodiscard]] std::vector<std::string> list(std::string_view folder) const;

  // A field of the first CPU in /proc/cpuinfo.
  [[nodiscard]] std::string cpu_field(std::string_view name) const;
  [[nodiscard]] bool has_cpu_flag(std::string_view flag) const;
  [[nodiscard]] bool is_intel() const { return cpu_field("vendor_id") == "GenuineIntel"; }
  [[nodiscard]] bool is_virtual() const;

  // The pudica_ability bits of the loaded module, or nothing if none is loaded.
  [[nodiscard]] std::optional<uint32_t> module_abilities() const;

  // The kernel's line about a CPU flaw; empty if it is too old to know of it.
  [[nodiscard]] std::string flaw(std::string_view name) const;
  // The last value of a kernel parameter.
  [[nodiscard]] std::optional<std::string> boot_option(std::string_view name) const;
  // A CONFIG_ option of the running kernel, or nothing if its configuration is not in /boot.
  [[nodiscard]] std::optional<bool> built_with(std::string_view option) const;
  [[nodiscard]] std::string kernel_release() const;
};

}  // namespace pudica::cli::doctor
