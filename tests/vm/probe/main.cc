// vm_probe state | wipe | load HEX | mac [COUNT [ABORT_LIMIT]] | fuzz SEED ROUNDS
//          | sign-zeros SIZE | debug | with-breakpoint COMMAND... | open-as UID |
//          without-capabilities ... | pebs | with-counter COMMAND... | load-halt ADDRESS
//          kexec|crash | kexec
// It prints JSON, and an errno as its number.
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/kexec.h>
#include <sys/ioctl.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

#include "probe.h"
#include "shared/base/text.h"

namespace probe {

int call(int device, unsigned long command, void* request) {
  return ioctl(device, command, request) == 0 ? 0 : errno;
}

pudica_ioc_state state_of(int device) {
  pudica_ioc_state state{.version = PUDICA_ABI_VERSION};
  if (call(device, PUDICA_IOC_STATE, &state) != 0) std::abort();
  return state;
}

pudica_ioc_run batch_for(int device, pudica_ioc_job& job) {
  const pudica_ioc_state state = state_of(device);
  return {.version = PUDICA_ABI_VERSION,
          .count = 1,
          .jobs = reinterpret_cast<uintptr_t>(&job),
          .master = state.master,
          .settings = {.engine = pudica_best_engine(state.features),
                       .features = state.features,
                       .step_us = PUDICA_DEFAULT_STEP_US,
                       .abort_limit = PUDICA_DEFAULT_ABORT_LIMIT}};
}

pudica_ioc_job job_for(uint32_t operation, std::span<const uint8_t> key,
                       std::span<const uint8_t> input, std::span<uint8_t> output) {
  return {.operation = operation,
          .key_size = static_cast<uint32_t>(key.size()),
          .input_size = static_cast<uint32_t>(input.size()),
          .output_size = static_cast<uint32_t>(output.size()),
          .key = reinterpret_cast<uintptr_t>(key.data()),
          .input = reinterpret_cast<uintptr_t>(input.data()),
          .output = reinterpret_cast<uintptr_t>(output.data())};
}

namespace {

std::string hex(std::span<const uint8_t> bytes) {
  return pudica::to_hex({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void print_state(int device) {
  const pudica_ioc_state state = state_of(device);
  std::cout << R"({"features": )" << state.features << R"(, "cpus_with_key": )"
            << state.cpus_with_key << R"(, "store": ")" << hex(state.store) << R"(", "check": ")"
            << hex(state.master.check) << R"(", "epoch": )" << state.master.epoch
            << R"(, "cpus": [)";
  for (pudica_ioc_cpu cpu{.version = PUDICA_ABI_VERSION}; call(device, PUDICA_IOC_CPU, &cpu) == 0;
       ++cpu.cpu) {
    const pudica_counters& counters = cpu.counters;
    std::cout << (cpu.cpu == 0 ? "" : ", ") << R"({"has_key": )" << cpu.has_key << R"(, "nmis": )"
              << cpu.nmis << R"(, "steps": )" << counters.steps << R"(, "starts": )"
              << counters.starts << R"(, "commits": )" << counters.commits << R"(, "conflicts": )"
              << counters.aborts_conflict << R"(, "backoffs": )" << counters.backoffs
              << R"(, "give_ups": )" << counters.give_ups << "}";
  }
  std::cout << "]}\n";
}

// `digits` spell the request from its store ID on.
int load(int device, const std::string& digits) {
  std::vector<uint8_t> bytes(offsetof(pudica_ioc_load, store));
  bytes[0] = PUDICA_ABI_VERSION;
  for (size_t i = 0; i < digits.size(); i += 2) {
    bytes.push_back(std::stoi(digits.substr(i, 2), nullptr, 16));
  }
  bytes.resize(sizeof(pudica_ioc_load));
  return call(device, PUDICA_IOC_LOAD, bytes.data());
}

// MACs zeros until one fails. An abort limit turns transactions on.
void print_mac(int device, long count, uint32_t abort_limit) {
  const std::array<uint8_t, PUDICA_MAC_INPUT_SIZE> input{};
  std::array<uint8_t, PUDICA_TAG_SIZE> tag{};
  pudica_ioc_job job = job_for(PUDICA_MAC, {}, input, tag);
  pudica_ioc_run batch = batch_for(device, job);
  if (abort_limit != 0) {
    batch.settings.transactions = 1;
    batch.settings.abort_limit = abort_limit;
  }
  int error = 0;
  while (count-- > 0 && error == 0 && job.status == PUDICA_OK) {
    error = call(device, PUDICA_IOC_RUN, &batch);
  }
  std::cout << R"({"errno": )" << error << R"(, "status": )" << job.status << R"(, "tag": ")"
            << hex(std::span(tag).first(job.output_size)) << "\"}\n";
}

// The status of an EdDSA job whose input is so many zeros, with a new key.
uint32_t sign_zeros(int device, size_t size) {
  const auto run = [&](pudica_ioc_job job) {
    pudica_ioc_run batch = batch_for(device, job);
    if (call(device, PUDICA_IOC_RUN, &batch) != 0) std::abort();
    return job;
  };
  const std::array<uint8_t, 1> shape = {PUDICA_SHAPE_ED25519};
  std::vector<uint8_t> key(PUDICA_OUTPUT_MAX);
  std::vector<uint8_t> signature(PUDICA_OUTPUT_MAX);
  key.resize(run(job_for(PUDICA_GENERATE, {}, shape, key)).output_size);
  return run(job_for(PUDICA_EDDSA, key, std::vector<uint8_t>(size), signature)).status;
}

// Stands in for the next kernel, and only halts, so that the registers stay as the last left them.
int load_halt(uintptr_t address, bool on_crash) {
  constexpr std::array<uint8_t, 3> kHaltForever = {0xf4, 0xeb, 0xfd};
  const std::array<uintptr_t, 4> segment = {reinterpret_cast<uintptr_t>(kHaltForever.data()),
                                            kHaltForever.size(), address, 4096};
  const long flags = on_crash ? KEXEC_ON_CRASH : 0;
  return syscall(SYS_kexec_load, address, 1, segment.data(), flags) == 0 ? 0 : errno;
}

int use_device(const std::vector<std::string>& words) {
  const int device = open(PUDICA_DEVICE, O_RDWR);
  if (device < 0) {
    std::cout << errno << '\n';
    return 1;
  }
  const auto number = [&](size_t index, long otherwise) {
    return index < words.size() ? std::stol(words[index]) : otherwise;
  };
  const std::string& verb = words.at(1);
  if (verb == "state") {
    print_state(device);
  } else if (verb == "load") {
    std::cout << load(device, words.at(2)) << '\n';
  } else if (verb == "wipe") {
    pudica_ioc_wipe wipe{.version = PUDICA_ABI_VERSION};
    std::cout << call(device, PUDICA_IOC_WIPE, &wipe) << '\n';
  } else if (verb == "mac") {
    print_mac(device, number(2, 1), number(3, 0));
  } else if (verb == "sign-zeros") {
    std::cout << sign_zeros(device, number(2, 0)) << '\n';
  } else if (verb == "fuzz") {
    return fuzz(device, number(2, 0), static_cast<int>(number(3, 1))) ? 0 : 1;
  } else if (verb != "open-as") {
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace probe

int main(int argc, char** argv) {
  std::vector<std::string> words(argv, argv + argc);
  if (words.at(1) == "without-capabilities") {
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    const std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
    if (syscall(SYS_capset, &header, none.data()) != 0) return 2;
    words.erase(words.begin());
  }
  if (words.at(1) == "debug") {
    probe::try_debugging();
    return 0;
  }
  if (words[1] == "load-halt") {
    return probe::load_halt(std::stoul(words.at(2)), words.at(3) == "crash");
  }
  if (words[1] == "kexec") return reboot(RB_KEXEC);
  if (words[1] == "with-breakpoint") {
    return probe::take_breakpoint() < 0 ? 2 : execvp(argv[2], argv + 2);
  }
  if (words[1] == "pebs") {
    std::cout << std::max(-probe::take_counter(), 0) << '\n';
    return 0;
  }
  if (words[1] == "with-counter") return probe::take_counter() < 0 ? 2 : execvp(argv[2], argv + 2);
  if (words[1] == "open-as" && setuid(std::stoi(words.at(2))) != 0) return 2;
  return probe::use_device(words);
}
