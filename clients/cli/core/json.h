// The output of --json.
#pragma once

#include <nlohmann/json.hpp>

#include "cli/core/output.h"

namespace pudica::v1 {
class Protection;
}

namespace pudica::cli {

using Json = nlohmann::ordered_json;

// With \uNNNN for whatever could drive a terminal or reverse a line. By default it is one line.
std::string json_text(const Json& value, int indent = -1);

inline Result<> print_json(const Json& value) { return print(json_text(value, 2) + "\n"); }

Json json_of(const v1::Protection& protection);

}  // namespace pudica::cli
