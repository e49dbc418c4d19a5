// One screen of `pudica top`, as JSON and as text.
#pragma once

#include <string>

#include "cli/core/json.h"
#include "cli/monitor/top_rates.h"

namespace pudica::cli::top {

Json make_frame(const Rates& rates, const v1::Protection& protection);

// It shows at most `rows` callers, and as many keys and errors.
std::string draw(const Json& frame, size_t rows);

}  // namespace pudica::cli::top
