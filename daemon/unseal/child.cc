#include "unseal/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <vector>

#include "shared/base/text.h"
#include "shared/envelope/envelope.h"
#include "shared/key_types/table.h"
#include "shared/secrets/input.h"
#include "shared/secrets/process.h"
#include "unseal/control_client.h"

namespace pudica::unseal {
namespace {

// A child is `pudicad --child TASK A B`. It answers on standard output: with its result and status
// 0, or with an error's category, reason and message on three lines.
constexpr std::string_view kChildFlag = "--child";
constexpr std::string_view kUnsealTask = "unseal";
constexpr std::string_view kGenerateTask = "generate";

// The passphrase lies beside the store, so stretching it would protect nothing.
constexpr Argon2Cost kDevelopmentCost{.memory_mib = 1, .passes = 1};

Result<> write_new_passphrase(const std::string& path) {
  Secret line = PUDICA_TRY(new_recovery_key());
  line.append('\n');
  return replace_file(path, line.view());
}

Result<std::string> unseal(const ControlClient& daemon, const std::string& passphrase_file) {
  const DaemonState state = PUDICA_TRY(daemon.describe());
  if (!state.sealed) return "";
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
  const OpenHeader header = PUDICA_TRY(is_new ? OpenHeader::create({&slot, 1})
                                              : daemon.open_header(state, passphrase.view()));
  PUDICA_TRY(daemon.unseal(state, header));
  return "";
}

Result<std::string> generate(std::string_view type, const std::string& import_public_key) {
  (void)setpriority(PRIO_PROCESS, 0, 10);
  const Pkey key = PUDICA_TRY(generate_key(type));
  return write_envelope(key.get(), import_public_key, nullptr);
}

Result<> do_task(const std::vector<std::string>& arguments) {
  const std::string answer =
      PUDICA_TRY(arguments.at(2) == kUnsealTask
                     ? unseal(ControlClient(arguments.at(3)), arguments.at(4))
                     : generate(arguments.at(3), from_hex(arguments.at(4)).value_or("")));
  return write_all(STDOUT_FILENO, answer, "standard output");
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

// Nothing if the caller lost interest first.
std::optional<std::string> read_answer(const Fd& input, const std::function<bool()>& cancelled) {
  std::string answer;
  std::array<char, 4096> block{};
  for (pollfd wait{input.get(), POLLIN, 0}; !cancelled();) {
    if (poll(&wait, 1, 100) <= 0) continue;
    const ssize_t size = read(input.get(), block.data(), block.size());
    if (size <= 0) return answer;
    answer.append(block.data(), size);
  }
  return std::nullopt;
}

Result<std::string> run_child(std::vector<std::string> arguments,
                              const std::function<bool()>& cancelled) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return system_error("cannot make a pipe", errno);
  const Fd input(ends[0]);
  const pid_t child = PUDICA_TRY(spawn(std::move(arguments), Fd(ends[1])));

  const std::optional<std::string> answer = read_answer(input, cancelled);
  if (!answer) kill(child, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (!answer) return Error{Category::kCancelled, "CANCELLED", "the request was cancelled"};
  if (status == 0) return *answer;

  const std::vector<std::string> lines = split(*answer, '\n');
  const std::optional<uint64_t> category =
      lines.size() == 3 ? parse_number(lines[0]) : std::nullopt;
  if (category) return Error{static_cast<Category>(*category), lines[1], lines[2]};
  return Error{Category::kInternal, "SYSTEM_ERROR",
               cat("a child process ended with wait status ", status, "; see the daemon's log")};
}

}  // namespace

std::optional<int> run_if_child(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  if (arguments.size() != 5 || arguments[1] != kChildFlag) return std::nullopt;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Result<> done = run_protected([&] { return do_task(arguments); });
  if (done.ok()) return 0;
  const Error& error = done.error();
  (void)write_all(STDOUT_FILENO,
                  cat(static_cast<int>(error.category), "\n", error.reason, "\n", error.message),
                  "standard output");
  return 1;
}

Result<> unseal_for_development(const std::filesystem::path& control_socket,
                                const std::filesystem::path& passphrase_file) {
  PUDICA_TRY(
      run_child({std::string(kUnsealTask), control_socket, passphrase_file}, [] { return false; }));
  return {};
}

Result<std::string> generate_envelope(const KeyType& type, std::string_view import_public_key,
                                      const std::function<bool()>& cancelled) {
  return run_child({std::string(kGenerateTask), std::string(type.name), to_hex(import_public_key)},
                   cancelled);
}

}  // namespace pudica::unseal
