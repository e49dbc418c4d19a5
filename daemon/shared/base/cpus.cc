#include "shared/base/cpus.h"

#include <sched.h>

#include <set>

#include "shared/base/file.h"
#include "shared/base/text.h"

namespace pudica {
namespace {

std::optional<uint64_t> parse_cpu(std::string_view text) {
  const size_t first = text.find_first_not_of(" \n");
  if (first == std::string_view::npos) return std::nullopt;
  const auto cpu = parse_number(text.substr(first, text.find_last_not_of(" \n") + 1 - first));
  return cpu && *cpu < CPU_SETSIZE ? cpu : std::nullopt;
}

}  // namespace

std::optional<std::vector<int>> parse_cpu_list(std::string_view text) {
  std::set<int> cpus;
  for (const std::string& range : split(text, ',')) {
    const std::vector<std::string> ends = split(range, '-');
    const auto first = parse_cpu(ends.front());
    const auto last = parse_cpu(ends.back());
    if (ends.size() > 2 || !first || !last || *first > *last) return std::nullopt;
    for (uint64_t cpu = *first; cpu <= *last; ++cpu) cpus.insert(static_cast<int>(cpu));
  }
  return std::vector<int>(cpus.begin(), cpus.end());
}

std::vector<int> allowed_cpus() {
  cpu_set_t set{};
  if (sched_getaffinity(0, sizeof set, &set) != 0) return {0};
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

std::vector<int> smt_siblings(int cpu) {
  const auto list =
      read_file(cat("/sys/devices/system/cpu/cpu", cpu, "/topology/thread_siblings_list"), 4096);
  if (!list.ok()) return {};
  std::vector<int> siblings = parse_cpu_list(*list).value_or(std::vector<int>());
  std::erase(siblings, cpu);
  return siblings;
}

void avoid_cpus(const std::vector<int>& cpus) {
  cpu_set_t set{};
  if (sched_getaffinity(0, sizeof set, &set) != 0) return;
  for (const int cpu : cpus) CPU_CLR(cpu, &set);
  if (CPU_COUNT(&set) > 0) sched_setaffinity(0, sizeof set, &set);
}

Result<> pin_thread(pthread_t thread, int cpu) {
  cpu_set_t set{};
  CPU_SET(cpu, &set);
  if (pthread_setaffinity_np(thread, sizeof set, &set) == 0) return {};
  return Error{Category::kFailedPrecondition, "BAD_CONFIG",
               cat("CPU ", cpu, " is offline, absent or closed to this process; change `cores`")};
}

}  // namespace pudica
