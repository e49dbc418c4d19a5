// What can be told from facts: the compiler asks of one file, and the linker of all.
#pragma once

#include <functional>

#include "peapods/facts/facts.h"
#include "peapods/facts/report.h"

namespace pudica::peapods {

// Whether the C library or the mathematical one has a function of this name.
bool in_c_library(const std::string& name);

// Follows direct calls from each pod. `is_foreign` gets a call whose callee no fact defines, and
// says whether it is certain that nothing else will.
void check_what_pods_reach(const Facts& facts, const std::function<bool(const Fact&)>& is_foreign,
                           Report& report);

// Warns of ordinary variables in which the callees of pods may leave a secret.
void check_what_pods_store(const Facts& facts, Report& report);

// Finds a name that one file marks and another does not.
void check_declarations(const Facts& facts, Report& report);

std::string used_outside_a_pod(const std::string& secret);

}  // namespace pudica::peapods
