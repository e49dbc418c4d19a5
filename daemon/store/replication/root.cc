#include "store/replication/root.h"

#include <vector>

#include "shared/base/text.h"

namespace pudica::store {
namespace {

constexpr size_t kDigestSize = 32;

}  // namespace

Root root_of(uint64_t generation, std::string_view stored_head, const Header& header) {
  return {generation, sha256(stored_head), check_value_of(header)};
}

std::string to_text(const Root& root) {
  return cat(root.generation, ":", to_hex(root.head_digest + root.check_value));
}

std::optional<Root> parse_root(std::string_view text) {
  const std::vector<std::string> parts = split(text, ':');
  const uint64_t generation = parse_number(parts.front()).value_or(0);
  const std::string bytes = from_hex(parts.back()).value_or("");
  if (parts.size() != 2 || generation == 0 ||
      bytes.size() != kDigestSize + sizeof pudica_master_info::check) {
    return std::nullopt;
  }
  return Root{generation, bytes.substr(0, kDigestSize), bytes.substr(kDigestSize)};
}

}  // namespace pudica::store
