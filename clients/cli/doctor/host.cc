#include "cli/doctor/host.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "engine/engine.h"
#include "module/uapi.h"
#include "shared/base/file.h"
#include "shared/base/text.h"

namespace pudica::cli::doctor {

std::optional<std::string> Host::read(std::string_view path) const {
  Result<std::string> text = read_file(cat(root, path), size_t{16} << 20);
  if (!text.ok()) return std::nullopt;
  if (text->ends_with('\n')) text->pop_back();
  return *std::move(text);
}

bool Host::exists(std::string_view path) const {
  return access(cat(root, path).c_str(), F_OK) == 0;
}

std::vector<std::string> Host::list(std::string_view folder) const {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(cat(root, folder), ignored)) {
    names.push_back(entry.path().filename());
  }
  return names;
}

std::string Host::cpu_field(std::string_view name) const {
  std::ifstream info(root + "/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const size_t colon = line.find(": ");
    if (colon != std::string::npos && line.substr(0, line.find('\t')) == name) {
      return line.substr(colon + 2);
    }
  }
  return "";
}

bool Host::has_cpu_flag(std::string_view flag) const {
  return cat(" ", cpu_field("flags"), " ").find(cat(" ", flag, " ")) != std::string::npos;
}

bool Host::is_virtual() const { return (features & PUDICA_CPU_HYPERVISOR) != 0; }

std::optional<uint32_t> Host::module_abilities() const {
  if (!exists("/dev/pudica") && !exists("/sys/module/pudica")) return std::nullopt;
  // The first release has no such file.
  return parse_number(read(PUDICA_ABILITIES_FILE).value_or("")).value_or(0);
}

std::string Host::flaw(std::string_view name) const {
  return read(cat("/sys/devices/system/cpu/vulnerabilities/", name)).value_or("");
}

std::optional<std::string> Host::boot_option(std::string_view name) const {
  std::optional<std::string> value;
  for (const std::string& word : split(read("/proc/cmdline").value_or(""), ' ')) {
    if (word == "--") break;
    if (word.starts_with(cat(name, "="))) value = word.substr(name.size() + 1);
  }
  return value;
}

std::optional<bool> Host::built_with(std::string_view option) const {
  const auto config = read(cat("/boot/config-", kernel_release()));
  if (!config) return std::nullopt;
  return config->find(cat("\nCONFIG_", option, "=y")) != std::string::npos;
}

std::string Host::kernel_release() const { return read("/proc/sys/kernel/osrelease").value_or(""); }

}  // namespace pudica::cli::doctor
