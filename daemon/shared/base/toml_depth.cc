#include "shared/base/toml_depth.h"

#include <algorithm>
#include <string>

namespace pudica {
namespace {

constexpr size_t kDeepestToml = 8;

// The size of the string that starts `text`, with its quotes. If it is malformed, the parser stops
// inside it, so the answer does not matter.
size_t toml_string_size(std::string_view text) {
  const char mark = text[0];
  const std::string three(3, mark);
  const std::string_view quotes = text.substr(0, text.starts_with(three) ? 3 : 1);
  for (size_t at = quotes.size(); at < text.size(); ++at) {
    if (text[at] == '\\' && mark == '"') {
      ++at;
    } else if (text.substr(at).starts_with(quotes)) {
      if (quotes.size() == 1) return at + 1;
      // A string of several lines may itself end with one or two quotes.
      return std::min({text.find_first_not_of(mark, at), at + 5, text.size()});
    }
  }
  return text.size();
}

}  // namespace

std::optional<size_t> find_deep_toml_line(std::string_view text) {
  size_t brackets = 0;
  size_t parts = 1;
  for (size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if (next == '"' || next == '\'') at += toml_string_size(text.substr(at)) - 1;
    if (next == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (next == '[' || next == '{') ++brackets;
    if ((next == ']' || next == '}') && brackets > 0) --brackets;
    if (next == '.') ++parts;
    if (next == '=' || next == ',' || next == '\n') parts = 1;
    if (std::max(brackets, parts) > kDeepestToml) {
      return 1 + std::ranges::count(text.substr(0, at), '\n');
    }
  }
  return std::nullopt;
}

}  // namespace pudica
