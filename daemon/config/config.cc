#include "config/config.h"

#include <algorithm>
#include <array>

#include "shared/base/cpus.h"
#include "shared/base/text.h"
#include "store/backends/etcd_address.h"

namespace pudica::config {
namespace {

// The place of `value` among the choices.
Result<size_t> choose(const std::string& value, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, value);
  if (found != choices.end()) return found - choices.begin();
  return bad_config(cat("cannot be ", quote(value), "; choose from ", join(choices, ", ")));
}

Result<Requirements> parse_requirements(const std::string& list) {
  Requirements required;
  if (list.empty() || list == "none") return required;
  bool* const facts[] = {&required.debug_registers, &required.registers_only,
                         &required.transactional};
  for (const std::string& name : split(list, ',')) {
    const size_t fact =
        PUDICA_TRY(choose(name, {"debug-registers", "registers-only", "transactional"}));
    *facts[fact] = true;
  }
  return required;
}

Result<uint32_t> parse_engine(const std::string& name) {
  constexpr std::array<uint32_t, 5> kEngines{kBestEngine, kBestRegisterEngine, PUDICA_ENGINE_AVX512,
                                             PUDICA_ENGINE_AVX2, PUDICA_ENGINE_PORTABLE};
  return kEngines.at(PUDICA_TRY(choose(name, {"auto", "registers", "avx512", "avx2", "portable"})));
}

Result<std::vector<int>> parse_cores(const std::string& list) {
  const std::optional<std::vector<int>> cpus = parse_cpu_list(list);
  if (!cpus || cpus->empty()) {
    return bad_config(cat("must list CPUs as in \"0,2-3\", not as ", quote(list)));
  }
  if (cpus->back() >= sysconf(_SC_NPROCESSORS_CONF)) {
    return bad_config(cat("names CPU ", cpus->back(), ", which this host does not have"));
  }
  return *cpus;
}

}  // namespace

Error bad_config(std::string_view message) {
  return {Category::kInvalidArgument, "BAD_CONFIG", printable(message)};
}

Result<> check_address(const std::string& address) {
  const size_t colon = address.rfind(':');
  const std::string host = address.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (colon != std::string::npos && !host.empty() &&
      (bracketed || host.find_first_of(":/[]") == std::string::npos) &&
      parse_number(address.substr(colon + 1)).value_or(UINT64_MAX) <= UINT16_MAX) {
    return {};
  }
  return bad_config(
      cat("must be HOST:PORT, as in 127.0.0.1:7443 or [::1]:7443, not ", quote(address)));
}

Result<> set_option(Config& config, std::string_view name, const std::string& value) {
  if (name == "backend") {
    config.backend = static_cast<Backend>(PUDICA_TRY(choose(value, {"auto", "kernel", "user"})));
  } else if (name == "engine") {
    config.helper.engine = PUDICA_TRY(parse_engine(value));
  } else if (name == "transactions") {
    config.helper.transactions = PUDICA_TRY(choose(value, {"auto", "off"})) == 0;
  } else if (name == "cores") {
    config.helper.cpus = PUDICA_TRY(parse_cores(value));
  } else if (name == "require") {
    config.required = PUDICA_TRY(parse_requirements(value));
  } else if (name == "metrics") {
    if (!value.empty()) PUDICA_TRY(check_address(value));
    config.metrics = value;
  } else if (name == "store") {
    const bool is_url = value.find("://") != std::string::npos;
    if (is_url) PUDICA_TRY(store::parse_etcd_address(value));
    config.store.etcd = is_url ? value : "";
    if (!is_url) config.store.path = value;
  }
  return {};
}

}  // namespace pudica::config
