// The output of --json.
#pragma once

#include <nlohmann/json.hpp>

#include "cli/core/output.h"

namespace pudica::v1 {
class Protection;
}

namespace pudica::cli {

using Json = nlohmann::ordered_json;

inline Result<> print_json(const Json& value) {
  return print(value.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

Json json_of(const v1::Protection& protection);

}  // namespace pudica::cli
