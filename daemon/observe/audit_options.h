#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pudica::observe {

// The config's [audit] table has the same keys.
struct AuditOptions {
  std::string path;                 // the log's folder; made if missing
  uint64_t file_kib = 65536;        // a file this large is closed and the next begun
  uint64_t keep_files = 64;         // older files are pruned; 0 keeps any number
  uint64_t keep_days = 0;           // a file last written longer ago is pruned; 0 keeps any age
  uint64_t checkpoint_seconds = 5;  // the longest that a record waits for a checkpoint
  std::optional<uint64_t> keep_free_mib;    // files are pruned to keep this much of the disk free
  uint64_t history_mib = 1024;              // past this size, additions to the history are rationed
  std::vector<std::string> keep_uses;       // keys whose uses go into the history
  std::vector<std::string> summarize_uses;  // keys whose uses are summed, unless they are kept
};

// Each pattern is a key's ID, or its beginning and then *.
inline bool names_key(const std::vector<std::string>& patterns, std::string_view id) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    return pattern.ends_with('*') ? id.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : id == pattern;
  });
}

}  // namespace pudica::observe
