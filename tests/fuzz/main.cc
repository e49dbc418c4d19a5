// One program for all targets. It puts the target's seeds in the corpus folder.
//
// Usage: fuzz --target=NAME [libFuzzer's flags] CORPUS | FILE...
#include <openssl/err.h>
#include <openssl/rand.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <random>
#include <span>

#include "fuzz.h"

namespace pudica::fuzz {
namespace {

constexpr std::string_view kTargetFlag = "--target=";

const std::map<std::string_view, Target (*)()> kTargets = {
    {"audit_log", audit_log_target},
    {"backup", backup_target},
    {"client_config", client_config_target},
    {"control_packet", control_packet_target},
    {"daemon_config", daemon_config_target},
    {"envelope", envelope_target},
    {"etcd_answer", etcd_answer_target},
    {"grpc_request", grpc_request_target},
    {"ioctl", ioctl_target},
    {"key_file", key_file_target},
    {"pkcs11_reply", pkcs11_reply_target},
    {"pkcs11_template", pkcs11_template_target},
    {"record", record_target},
    {"share", share_target},
    {"softhsm", softhsm_target},
    {"ssh_agent", ssh_agent_target},
    {"store", store_target},
};

Target chosen_target;
size_t inputs_through = 0;
std::mt19937_64 openssl_randomness;

// So that a saved input does the same again.
void make_openssl_repeatable() {
  const auto fill = [](unsigned char* bytes, int size) {
    std::generate_n(bytes, size, std::ref(openssl_randomness));
    return 1;
  };
  static const RAND_METHOD method{.bytes = fill, .pseudorand = fill, .status = [] { return 1; }};
  require(RAND_set_rand_method(&method) == 1, "OpenSSL takes another generator");
}

bool run_input(std::string_view bytes) {
  openssl_randomness.seed(1);
  ERR_clear_error();
  return chosen_target.run(Input(bytes));
}

void initialize_target(std::span<char*> words) {
  std::string_view name;
  std::string corpus;
  for (const std::string_view word : words) {
    if (word.starts_with(kTargetFlag)) name = word.substr(kTargetFlag.size());
    if (corpus.empty() && std::filesystem::is_directory(word)) corpus = word;
  }
  if (!kTargets.contains(name)) {
    std::fputs("fuzz: give --target= with one of these names\n", stderr);
    for (const auto& [known, make] : kTargets) std::puts(std::string(known).c_str());
    std::exit(2);
  }

  make_openssl_repeatable();
  chosen_target = kTargets.at(name)();
  const Seeds seeds = chosen_target.seeds();
  for (size_t i = 0; i < seeds.size(); ++i) {
    require(run_input(seeds[i]), cat("seed ", i, " goes all the way"));
    if (!corpus.empty()) std::ofstream(cat(corpus, "/seed-", i)) << seeds[i];
  }
  std::fprintf(stderr, "seeds: %zu\n", seeds.size());
  std::atexit([] { std::fprintf(stderr, "went all the way: %zu\n", inputs_through); });
}

}  // namespace
}  // namespace pudica::fuzz

// NOLINTNEXTLINE(bugprone-reserved-identifier): ASan's name
extern "C" const char* __asan_default_options() {
  // A planted fault defines its file's globals a second time.
  return "external_symbolizer_path=/usr/bin/addr2line:quarantine_size_mb=32:detect_odr_violation=0";
}

extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
  pudica::fuzz::initialize_target({*words + 1, *words + *count});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (pudica::fuzz::run_input(pudica::as_view(data, size))) ++pudica::fuzz::inputs_through;
  return 0;
}
