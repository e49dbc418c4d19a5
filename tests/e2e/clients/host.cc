// pkcs11_host MODULE LABEL SCENARIO: treats a module as the worst-behaved real programs do.
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <thread>
#include <vector>

#include "e2e/clients/loaded_module.h"

namespace {

using pudica::testing::expect;
using pudica::testing::LoadedModule;

char** arguments = nullptr;

LoadedModule load() { return {arguments[1], arguments[2]}; }

void sign_often(const LoadedModule& module, CK_SESSION_HANDLE session) {
  for (int i = 0; i < 10; ++i) module.sign(session);
}

auto count_entries(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

// Parent and child sign at the same time, with the session and the key's handle from before.
void fork_and_sign(const LoadedModule& module, void (*in_child)(const LoadedModule&)) {
  module.sign(module.session);
  const pid_t child = fork();
  if (child == 0) in_child(module);
  sign_often(module, module.session);
  if (child == 0) {
    expect(module.call->C_Finalize(nullptr), "C_Finalize");
    std::exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  expect(status, "the child");
  module.sign(module.session);
}

void go_on(const LoadedModule& /*module*/) {}

void initialize_again(const LoadedModule& module) {
  clearenv();
  expect(module.call->C_Initialize(nullptr), "C_Initialize");
  expect(module.call->C_Initialize(nullptr), "C_Initialize", CKR_CRYPTOKI_ALREADY_INITIALIZED);
}

void close_descriptors(const LoadedModule& /*module*/) { closefrom(STDERR_FILENO + 1); }

void fork_among_threads() {
  const LoadedModule module = load();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      const CK_SESSION_HANDLE session = module.open_session();
      while (!stop.stop_requested()) module.sign(session);
    });
  }
  for (int i = 0; i < 5; ++i) fork_and_sign(module, go_on);
}

// Prints how many threads and descriptors the module has added.
void keep_to_itself() {
  const auto descriptors = count_entries("/proc/self/fd");
  const LoadedModule module = load();
  sign_often(module, module.session);
  std::printf("%ld %ld ", count_entries("/proc/self/task") - 1,
              count_entries("/proc/self/fd") - descriptors);
  expect(module.call->C_Finalize(nullptr), "C_Finalize");
  std::printf("%ld\n", count_entries("/proc/self/fd") - descriptors);
}

// A thread that has used the module ends, and the process forks, after the module is unloaded.
void unload() {
  for (int i = 0; i < 3; ++i) {
    std::jthread([] {
      const LoadedModule module = load();
      module.sign(module.session);
      expect(module.call->C_Finalize(nullptr), "C_Finalize");
      dlclose(module.library);
    }).join();
  }
  fork_and_sign(load(), go_on);
}

// The handler is registered first, so it runs after any that the module has.
void sign_during_exit() {
  static const LoadedModule* module = nullptr;
  std::atexit([] {
    module->sign(module->open_session());
    expect(module->call->C_Finalize(nullptr), "C_Finalize");
    std::puts("signed during exit");
  });
  module = new LoadedModule(load());
  module->sign(module->session);
  dlclose(module->library);
}

void exit_while_signing() {
  static const LoadedModule* const module = new LoadedModule(load());
  std::thread([] {
    const CK_SESSION_HANDLE session = module->open_session();
    while (true) module->sign(session);
  }).detach();
  sign_often(*module, module->session);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenarios = {
      {"fork", [] { fork_and_sign(load(), go_on); }},
      {"fork-and-initialize", [] { fork_and_sign(load(), initialize_again); }},
      {"fork-and-close", [] { fork_and_sign(load(), close_descriptors); }},
      {"fork-among-threads", fork_among_threads},
      {"keep-to-itself", keep_to_itself},
      {"unload", unload},
      {"sign-during-exit", sign_during_exit},
      {"exit-while-signing", exit_while_signing},
  };
  if (argc != 4 || !scenarios.contains(argv[3])) return 2;
  arguments = argv;
  scenarios.at(argv[3])();
}
