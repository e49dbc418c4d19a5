// Keys as the CLI prints them, and their settings as it takes them.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "cli/core/command.h"
#include "pudica/v1/keys.pb.h"

namespace pudica::cli {

Result<> print_key(const Globals& globals, const v1::Key& key);

// After a change: the key as JSON, or else a line such as "Created key 'a' (p256, enabled)".
Result<> print_change(const Globals& globals, std::string_view verb, const v1::Key& key);

// Prints a list page by page, so that it may be of any length.
class KeyListPrinter {
 public:
  explicit KeyListPrinter(const Globals& globals) : json_(globals.json) {}

  Result<> add(const v1::ListKeysResponse& page);
  Result<> finish();

 private:
  bool json_;
  size_t count_ = 0;
  std::vector<std::vector<std::string>> table_{
      {"ID", "TYPE", "STATE", "CREATED", "LABEL", "ALLOWS"}};
};

struct KeySettingsArguments {
  void add_options(Command& command);
  // Only those for what the key may do, and how much.
  void add_usage_options(Command& command);
  Result<> fill(v1::KeySettings& settings) const;
  Result<> fill(v1::UpdateKeyRequest& request) const;

  std::optional<std::string> label;
  std::optional<std::string> allow;
  std::optional<std::string> pkcs11_id;
  std::optional<double> rate;
  std::optional<uint32_t> burst;
  std::optional<uint32_t> in_flight;
  std::optional<uint64_t> daily;
};

}  // namespace pudica::cli
