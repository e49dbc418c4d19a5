#include "unseal/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <vector>

#include "shared/base/text.h"
#include "shared/secrets/input.h"
#include "shared/secrets/process.h"
#include "unseal/control_client.h"

namespace pudica::unseal {
namespace {

// The child is `pudicad --child SOCKET PASSPHRASE_FILE`. If it fails, it writes the error's
// category, reason and message on three lines of its standard output.
constexpr std::string_view kChildFlag = "--child";

// The passphrase lies beside the store, so stretching it would protect nothing.
constexpr Argon2Cost kDevelopmentCost{.memory_mib = 1, .passes = 1};

Result<> write_new_passphrase(const std::string& path) {
  Secret line = PUDICA_TRY(new_recovery_key());
  line.append('\n');
  return replace_file(path, line.view());
}

Result<> unseal(const ControlClient& daemon, const std::string& passphrase_file) {
  const DaemonState state = PUDICA_TRY(daemon.describe());
  if (!state.sealed) return {};
  const bool is_new = state.header.empty();
  if (is_new && access(passphrase_file.c_str(), F_OK) != 0) {
    PUDICA_TRY(write_new_passphrase(passphrase_file));
  }
  const Secret passphrase = PUDICA_TRY(read_password_file(passphrase_file));
  if (passphrase.empty()) {
    return Error{Category::kInvalidArgument, "SECRET_NEEDED",
                 cat(quote(passphrase_file), " is empty; put the passphrase on its first line")};
  }
  const NewSlot slot{"passphrase", passphrase.view(), kDevelopmentCost};
  const auto ask = [&](std::string_view) { return SlotSecret{Secret::copy_of(passphrase.view())}; };
  const OpenHeader header =
      PUDICA_TRY(is_new ? OpenHeader::create({&slot, 1}) : daemon.open_header(state, ask));
  PUDICA_TRY(daemon.unseal(state, header));
  return {};
}

Result<pid_t> spawn(std::vector<std::string> arguments, const Fd& output) {
  arguments.insert(arguments.begin(), {"pudicad", std::string(kChildFlag)});
  std::vector<char*> argv(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  pid_t child = 0;
  const int cause = posix_spawn(&child, "/proc/self/exe", &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (cause != 0) return system_error("cannot start a child process", cause);
  return child;
}

std::string read_to_end(const Fd& input) {
  std::string text;
  std::array<char, 4096> block{};
  for (;;) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(input.get(), block.data(), block.size()));
    if (size <= 0) return text;
    text.append(block.data(), size);
  }
}

}  // namespace

std::optional<int> run_if_child(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  if (arguments.size() != 4 || arguments[1] != kChildFlag) return std::nullopt;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Result<> done =
      run_protected([&] { return unseal(ControlClient(arguments[2]), arguments[3]); });
  if (done.ok()) return 0;
  const Error& error = done.error();
  (void)write_all(STDOUT_FILENO,
                  cat(static_cast<int>(error.category), "\n", error.reason, "\n", error.message),
                  "standard output");
  return 1;
}

Result<> unseal_for_development(const std::filesystem::path& control_socket,
                                const std::filesystem::path& passphrase_file) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return system_error("cannot make a pipe", errno);
  const Fd input(ends[0]);
  const pid_t child = PUDICA_TRY(spawn({control_socket, passphrase_file}, Fd(ends[1])));

  const std::vector<std::string> lines = split(read_to_end(input), '\n');
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (status == 0) return {};
  const std::optional<uint64_t> category =
      lines.size() == 3 ? parse_number(lines[0]) : std::nullopt;
  if (category) return Error{static_cast<Category>(*category), lines[1], lines[2]};
  return Error{Category::kInternal, "SYSTEM_ERROR",
               cat("a child process ended with wait status ", status, "; see the daemon's log")};
}

}  // namespace pudica::unseal
