// engine_driver: the shipped engine and nothing else, for the model and for the hardware validator.
//
// It reads jobs from a file, one a line: "OPERATION KEY INPUT RANDOM", the last three in hex or
// "-". Neighbours with the same random bytes are given to the engine together. It prints
// "result STATUS OUTPUT" for each job, and then lines of "NAME NUMBER".

#include <fcntl.h>
#include <sched.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <fstream>
#include <iostream>
#include <map>
#include <span>
#include <thread>

#include "engine/engine.h"
#include "engine/host.h"
#include "leak/scanner/hex.h"

namespace {

using Bytes = std::vector<uint8_t>;
using Numbers = std::map<std::string, int64_t>;

Numbers default_options() {
  return {
      {"engine", PUDICA_ENGINE_PORTABLE},
      {"transactions", 1},
      {"step_us", PUDICA_DEFAULT_STEP_US},
      {"fixed_steps", 0},
      {"abort_limit", PUDICA_DEFAULT_ABORT_LIMIT},
      {"deadline_ms", 0},  // for each job
      {"repeat_ms", 0},    // go through the jobs again and again for this long
      {"cpu", -1},
      {"reader_cpu", -1},  // from which to read the arena
      {"reader_pause_us", 200},
      {"streamer_cpu", -1},  // on which to stream through memory
  };
}

struct Job {
  uint32_t operation = 0;
  Bytes key, input, random;
};

struct alignas(PUDICA_CORE_ALIGNMENT) CoreMemory {
  std::array<uint8_t, PUDICA_CORE_SIZE> bytes;
};

std::vector<Job> read_jobs(const char* path) {
  using pudica::leak::from_hex;
  std::vector<Job> jobs;
  std::ifstream file(path);
  uint32_t operation = 0;
  for (std::string key, input, random; file >> operation >> key >> input >> random;) {
    jobs.push_back({operation, from_hex(key), from_hex(input), from_hex(random)});
  }
  if (!file.eof()) throw std::runtime_error("cannot read the jobs");
  return jobs;
}

// The file holds the key and its pudica_master_info.
void load_master_key(pudica_core* core, const char* path) {
  struct {
    std::array<uint8_t, PUDICA_MASTER_KEY_SIZE> key;
    pudica_master_info info;
  } master{};
  if (read(open(path, O_RDONLY), &master, sizeof master) != sizeof master) {
    throw std::runtime_error("cannot read the master key");
  }
  pudica_master_key_load(master.key.data());
  explicit_bzero(master.key.data(), master.key.size());
  pudica_core_expect(core, &master.info);
}

void pin_to(int64_t cpu) {
  if (cpu < 0) return;
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(cpu, &cpus);
  if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) throw std::runtime_error("no such CPU");
}

// A read aborts the transaction that it meets, so without pauses no step would ever commit.
void read_arena(const std::stop_token& stop, const pudica_core* core, const Numbers& options,
                Numbers& totals) {
  pin_to(options.at("reader_cpu"));
  size_t size = 0;
  const volatile uint8_t* arena = pudica_core_arena(core, &size);
  while (!stop.stop_requested()) {
    uint8_t seen = 0;
    for (size_t i = 0; i < size; ++i) seen |= arena[i];
    ++totals["reads"];
    totals["exposed_reads"] += seen != 0 ? 1 : 0;
    std::this_thread::sleep_for(std::chrono::microseconds(options.at("reader_pause_us")));
  }
}

// Far more than any cache holds.
void stream(const std::stop_token& stop, int64_t cpu) {
  pin_to(cpu);
  Bytes memory(size_t{512} << 20);
  volatile uint8_t* bytes = memory.data();
  while (!stop.stop_requested()) {
    for (size_t i = 0; i < memory.size(); i += 64) bytes[i] = bytes[i] + 1;
  }
}

std::span<const Job> first_group(std::span<const Job> jobs) {
  size_t size = 1;
  while (size < jobs.size() && !jobs[0].random.empty() && jobs[size].random == jobs[0].random)
    ++size;
  return jobs.first(size);
}

// Returns the lines to print.
std::string run(pudica_core* core, std::span<const Job> jobs, int64_t deadline_ms,
                Numbers& totals) {
  const uint64_t deadline_ns =
      deadline_ms == 0 ? 0 : pudica_host_now_ns(nullptr) + (deadline_ms * 1000000);
  std::vector<Bytes> outputs(jobs.size(), Bytes(PUDICA_OUTPUT_MAX));
  std::vector<pudica_status> statuses(jobs.size());
  std::vector<pudica_job> requests;
  for (const Job& job : jobs) {
    requests.push_back({.operation = job.operation,
                        .key_size = static_cast<uint32_t>(job.key.size()),
                        .input_size = static_cast<uint32_t>(job.input.size()),
                        .output_size = PUDICA_OUTPUT_MAX,
                        .key = job.key.data(),
                        .input = job.input.data(),
                        .output = outputs[requests.size()].data(),
                        .deadline_ns = deadline_ns});
  }
  pudica_run_jobs(core, requests.data(), statuses.data(), requests.size());
  std::string lines;
  for (size_t i = 0; i < jobs.size(); ++i) {
    ++totals[statuses[i] == PUDICA_OK ? "jobs_done" : "jobs_failed"];
    outputs[i].resize(requests[i].output_size);
    lines +=
        "result " + std::to_string(statuses[i]) + ' ' + pudica::leak::to_hex(outputs[i]) + '\n';
  }
  return lines;
}

void add_counters(const pudica_counters& counters, Numbers& totals) {
  static constexpr std::array kNames{
      "steps",           "step_cycles",     "planned_cycles",  "starts",       "commits",
      "aborts_conflict", "aborts_capacity", "aborts_explicit", "aborts_other", "committed_cycles",
      "wasted_cycles",   "backoffs",        "give_ups"};
  const auto values = std::bit_cast<std::array<int64_t, kNames.size()>>(counters);
  for (size_t i = 0; i < kNames.size(); ++i) totals[kNames.at(i)] = values.at(i);
}

Numbers drive(const char* master_key_path, const std::vector<Job>& jobs, const Numbers& options) {
  const auto option = [&](const char* name) { return static_cast<uint32_t>(options.at(name)); };
  const pudica_settings settings{.engine = option("engine"),
                                 .features = pudica_cpu_features(),
                                 .transactions = option("transactions"),
                                 .step_us = option("step_us"),
                                 .abort_limit = option("abort_limit"),
                                 .fixed_steps = option("fixed_steps")};
  static CoreMemory memory;
  const Job* current = nullptr;
  pudica_engine_init();
  pudica_core* core = pudica_core_init(&memory, &settings, static_cast<void*>(&current));
  if (core == nullptr) throw std::runtime_error("this CPU cannot run with these settings");

  Numbers totals{{"jobs_done", 0}, {"jobs_failed", 0}};
  Numbers readings;
  {
    // A new thread inherits the registers, so these start before the key is loaded.
    std::jthread reader;
    std::jthread streamer;
    if (options.at("reader_cpu") >= 0) {
      reader = std::jthread(read_arena, core, std::cref(options), std::ref(readings));
    }
    if (options.at("streamer_cpu") >= 0)
      streamer = std::jthread(stream, options.at("streamer_cpu"));
    pin_to(options.at("cpu"));
    load_master_key(core, master_key_path);

    const uint64_t start = pudica_host_now_ns(nullptr);
    for (bool first = true; first || totals["nanoseconds"] < options.at("repeat_ms") * 1000000;
         first = false) {
      for (std::span<const Job> rest = jobs; !rest.empty();) {
        const std::span<const Job> group = first_group(rest);
        current = group.data();
        const std::string lines = run(core, group, options.at("deadline_ms"), totals);
        if (first) std::cout << lines;
        rest = rest.subspan(group.size());
      }
      totals["nanoseconds"] = static_cast<int64_t>(pudica_host_now_ns(nullptr) - start);
    }
    pudica_master_key_wipe();
  }
  totals.merge(readings);
  add_counters(*pudica_core_counters(core), totals);
  return totals;
}

}  // namespace

// A job that brings its random bytes lets a test know its nonce and its keys beforehand.
bool pudica_host_random(void* host, uint8_t* out, size_t size) {
  const Bytes& given = (*static_cast<const Job**>(host))->random;
  if (given.empty()) return getrandom(out, size, 0) == static_cast<ssize_t>(size);
  std::copy_n(given.begin(), std::min(size, given.size()), out);
  return given.size() == size;
}

bool pudica_host_step_begin(void* /*host*/) { return true; }

void pudica_host_step_end(void* /*host*/) {}

uint64_t pudica_host_now_ns(void* /*host*/) {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void pudica_host_sleep_ns(void* /*host*/, uint64_t duration) {
  std::this_thread::sleep_for(std::chrono::nanoseconds(duration));
}

int main(int argc, char** argv) try {
  if (argc == 2 && argv[1] == std::string_view("features")) {
    std::cout << pudica_cpu_features() << '\n';
    return 0;
  }
  if (argc < 3 || argc % 2 == 0) {
    std::cerr << "usage: engine_driver features | MASTER_KEY_FILE JOBS_FILE [OPTION NUMBER]...\n";
    return 2;
  }
  Numbers options = default_options();
  for (int i = 3; i < argc; i += 2) options.at(argv[i]) = std::stoll(argv[i + 1]);
  for (const auto& [name, number] : drive(argv[1], read_jobs(argv[2]), options)) {
    std::cout << name << ' ' << number << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "engine_driver: " << error.what() << '\n';
  return 1;
}
