// toml++ recurses once for each level of a document, so a deep one must not reach it.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace pudica {

// To follow the file's name and the line's number.
inline constexpr std::string_view kTomlTooDeep =
    "a key, list or table is more than 8 levels deep, which no setting is";

// The first line with more than 8 parts in a key, or more than 8 brackets open.
std::optional<size_t> find_deep_toml_line(std::string_view text);

}  // namespace pudica
