#include "pkcs11/rpc/channel.h"

#include <algorithm>
#include <thread>

#include "common/text.h"
#include "pkcs11/rpc/log.h"

namespace pudica::pkcs11 {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstPause{10};
constexpr milliseconds kLongestPause{250};
constexpr size_t kMaxIdleConnections = 64;

// Whether the same call may succeed later. A daemon that stops cancels the calls that it holds.
bool is_transient(const Error& error) {
  return error.category == Category::kUnavailable || error.category == Category::kCancelled ||
         error.category == Category::kDeadlineExceeded || error.retry_after.count() > 0;
}

// Whether another endpoint may do better. A quota is not to be dodged that way.
bool blames_endpoint(const Error& error) {
  if (error.category == Category::kResourceExhausted) return false;
  return is_transient(error) || error.category == Category::kUnauthenticated;
}

}  // namespace

Channel::Channel(const client::Config& config, std::shared_ptr<Credentials> credentials)
    : config_(config), credentials_(std::move(credentials)), idle_(config.endpoints.size()) {}

void Channel::drop_connections() {
  const std::scoped_lock lock(mutex_);
  for (auto& connections : idle_) connections.clear();
}

std::unique_ptr<Connection> Channel::take_idle(size_t endpoint) {
  const std::scoped_lock lock(mutex_);
  if (idle_[endpoint].empty()) return nullptr;
  std::unique_ptr<Connection> connection = std::move(idle_[endpoint].back());
  idle_[endpoint].pop_back();
  return connection;
}

Result<std::string> Channel::attempt(size_t endpoint, std::string_view method,
                                     std::string_view request, Clock::duration share,
                                     Deadline deadline) {
  std::unique_ptr<Connection> connection = take_idle(endpoint);
  if (connection || idle_.size() > 1) deadline = std::min(deadline, Clock::now() + share);
  if (!connection) {
    const client::Endpoint& address = config_.endpoints[endpoint];
    connection = std::make_unique<Connection>(
        PUDICA_TRY(Stream::open(address, *credentials_, deadline)), address);
  }
  Result<std::string> answer = connection->call(method, request, deadline);

  const std::scoped_lock lock(mutex_);
  if (!connection->reusable()) {
    idle_[endpoint].clear();  // Whatever ended this one has most likely ended the others.
  } else if (idle_[endpoint].size() < kMaxIdleConnections) {
    idle_[endpoint].push_back(std::move(connection));
  }
  return answer;
}

Result<std::string> Channel::call(std::string_view method, std::string_view request,
                                  milliseconds at_least) {
  const milliseconds timeout = std::max(config_.timeout, at_least);
  const Deadline deadline = Clock::now() + timeout;
  const size_t count = idle_.size();
  const Clock::duration share = Clock::duration(timeout) / std::max<int64_t>(2, std::ssize(idle_));

  size_t endpoint = preferred_;
  for (milliseconds pause{0};; pause = std::clamp(2 * pause, kFirstPause, kLongestPause)) {
    Error last;
    bool hopeful = false;
    for (size_t tried = 0; tried < count; ++tried) {
      Result<std::string> answer = attempt(endpoint, method, request, share, deadline);
      if (answer.ok() || !blames_endpoint(answer.error())) preferred_ = endpoint;
      if (answer.ok()) return answer;
      last = answer.error();
      hopeful = hopeful || is_transient(last);
      if (!blames_endpoint(last)) {
        if (!is_transient(last)) return last;
        break;
      }
      last.message = cat(config_.endpoints[endpoint].text, ": ", last.message);
      if (pause.count() == 0) log_line(config_.log, cat(method, ": ", last.message));
      endpoint = (endpoint + 1) % count;
      if (Clock::now() >= deadline) break;
    }
    const milliseconds wait = std::max(pause, last.retry_after);
    if (!hopeful || Clock::now() + wait >= deadline) return last;
    std::this_thread::sleep_for(wait);
  }
}

}  // namespace pudica::pkcs11
