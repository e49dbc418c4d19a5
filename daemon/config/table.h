// Strict reading of a TOML table: a wrong type, a value out of range or an unknown key is an error
// that names its line.
#pragma once

#include <toml++/toml.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "shared/base/result.h"

namespace pudica::config {

// A reader leaves its target alone if the key is absent. The first error is kept for finish().
class Table {
 public:
  Table(const toml::table& table, std::string file) : table_(table), file_(std::move(file)) {}

  [[nodiscard]] bool has(std::string_view key) const { return table_.contains(key); }

  void read(std::string_view key, bool& target);
  void read(std::string_view key, double& target, double most);
  void read(std::string_view key, std::string& target);
  // One string stands for a list of one.
  void read(std::string_view key, std::vector<std::string>& target);
  // Likewise for each item.
  void read(std::string_view key, std::vector<std::vector<std::string>>& target);
  // Relative to the file's folder.
  [[nodiscard]] std::optional<std::string> path(std::string_view key);

  template <typename Number>
  void read(std::string_view key, Number& target, int64_t least,
            uint64_t most = std::numeric_limits<Number>::max()) {
    const auto bound = static_cast<int64_t>(std::min<uint64_t>(most, INT64_MAX));
    if (const auto number = integer(key, least, bound)) target = static_cast<Number>(*number);
  }

  // Runs `reader` on [key], or on each [[key]].
  void read_table(std::string_view key, const std::function<void(Table&)>& reader);
  void read_tables(std::string_view key, const std::function<void(Table&)>& reader);

  // "<file>:<line>: `key` <problem>". The line is the table's own if the key is absent.
  void reject(std::string_view key, std::string_view problem);
  template <typename T>
  void check(std::string_view key, const Result<T>& result) {
    if (!result.ok()) reject(key, result.error().message);
  }

  // Also fails for a key that nobody has read.
  Result<> finish();

 private:
  const toml::node* take(std::string_view key);
  std::vector<std::string> texts_in(std::string_view key, const toml::node& node);
  std::optional<int64_t> integer(std::string_view key, int64_t least, int64_t most);
  void descend(const toml::table& table, const std::function<void(Table&)>& reader);

  const toml::table& table_;
  const std::string file_;
  std::vector<std::string> known_;
  std::optional<Error> error_;
};

}  // namespace pudica::config
