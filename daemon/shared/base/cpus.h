// Facts about this host's CPUs.
#pragma once

#include <pthread.h>

#include <optional>
#include <string_view>
#include <vector>

#include "shared/base/result.h"

namespace pudica {

// "0,2-3" as {0, 2, 3}: ascending, without repeats.
std::optional<std::vector<int>> parse_cpu_list(std::string_view text);

// The CPUs that this thread may run on.
std::vector<int> allowed_cpus();

// The other online CPUs on the same physical core.
std::vector<int> smt_siblings(int cpu);

Result<> pin_thread(pthread_t thread, int cpu);

// Keeps this thread, and those that it starts, off these CPUs if it has any others.
void avoid_cpus(const std::vector<int>& cpus);

}  // namespace pudica
