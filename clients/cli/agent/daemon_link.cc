#include "cli/agent/daemon_link.h"

#include <grpc/grpc.h>

#include <thread>

namespace pudica::cli::agent {
namespace {

constexpr std::chrono::seconds kRestartTime(3);
constexpr std::chrono::milliseconds kRetryPause(200);

// One that has failed waits up to minutes before it connects again. Or it may have gone silent, or
// have a TLS certificate that was renewed since.
bool needs_new_channel(const Error& error) {
  return error.reason == "UNREACHABLE" || error.category == Category::kDeadlineExceeded ||
         error.category == Category::kUnauthenticated;
}

}  // namespace

DaemonLink::DaemonLink(Globals globals) : globals_(std::move(globals)) {
  grpc_init();  // It would shut down with each last channel.
}

Result<> DaemonLink::call(const std::string& method, const Client::Message& request,
                          Client::Message& response) {
  const Clock::time_point last_try = Clock::now() + kRestartTime;
  while (true) {
    Result<> result = call_once(method, request, response);
    if (result.ok() || Clock::now() > last_try) return result;
    const Error& error = result.error();
    if (error.category != Category::kUnavailable && !needs_new_channel(error)) return result;
    std::this_thread::sleep_for(kRetryPause);
  }
}

Result<> DaemonLink::call_once(const std::string& method, const Client::Message& request,
                               Client::Message& response) {
  Client copy = PUDICA_TRY(client());
  Result<> result = copy.call(method, request, response);
  const std::lock_guard lock(mutex_);
  if (result.ok()) {
    client_ = std::move(copy);  // It knows which endpoint answers.
  } else if (needs_new_channel(result.error())) {
    client_.reset();
  }
  return result;
}

Result<Client> DaemonLink::client() {
  const std::lock_guard lock(mutex_);
  if (!client_) client_ = PUDICA_TRY(Client::connect(globals_));
  return *client_;
}

}  // namespace pudica::cli::agent
