#include "pkcs11/rpc/channel.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "pkcs11/rpc/log.h"
#include "shared/base/text.h"

namespace pudica::pkcs11 {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstPause{10};
constexpr milliseconds kLongestPause{250};
constexpr milliseconds kShortestRest{1000};
constexpr int kRestPerTimeLost = 20;  // So a silent node takes a twentieth of a caller's time.
constexpr size_t kMaxIdleConnections = 64;
constexpr milliseconds kTimeToConnectWithoutWaiting{2000};

thread_local bool may_wait = true;
std::atomic<bool> served = false;

// Whether the same call may succeed later. A daemon that stops cancels the calls that it holds.
bool is_transient(const Error& error) {
  return error.category == Category::kUnavailable || error.category == Category::kCancelled ||
         error.category == Category::kDeadlineExceeded || error.retry_after.count() > 0;
}

bool is_refusal(const Error& error) { return error.category == Category::kUnauthenticated; }

// Whether the fault lies with this endpoint, and not with the call or the caller.
bool blames_endpoint(const Error& error) {
  if (error.category == Category::kResourceExhausted) return false;
  return is_transient(error) || is_refusal(error);
}

}  // namespace

WithoutWaiting::WithoutWaiting() { may_wait = false; }
WithoutWaiting::~WithoutWaiting() { may_wait = true; }

bool has_been_served() { return served; }

Channel::Channel(const client::Config& config, std::shared_ptr<client::Credentials> credentials)
    : timeout_(config.timeout), log_(config.log), credentials_(std::move(credentials)) {
  for (const client::Endpoint& endpoint : config.endpoints) nodes_.push_back({endpoint});
  turn_ = getpid();  // Programs that sign once must not all pick the same node.
}

void Channel::drop_connections() {
  const std::scoped_lock lock(mutex_);
  for (Node& node : nodes_) node.idle.clear();
}

std::vector<Channel::Node*> Channel::nodes_to_try(bool spread) {
  const std::scoped_lock lock(mutex_);
  std::vector<Node*> order;
  order.reserve(nodes_.size());
  for (Node& node : nodes_) order.push_back(&node);
  const auto resting = std::stable_partition(
      order.begin(), order.end(),
      [now = Clock::now()](Node* node) { return node->resting_until <= now; });
  if (const size_t ready = resting - order.begin(); spread && ready > 0) {
    std::rotate(order.begin(), order.begin() + static_cast<ptrdiff_t>(turn_++ % ready), resting);
  }
  if (!may_wait) order.erase(resting, order.end());
  return order;
}

std::unique_ptr<client::Connection> Channel::take_idle(Node& node) {
  const std::scoped_lock lock(mutex_);
  if (node.idle.empty()) return nullptr;
  std::unique_ptr<client::Connection> connection = std::move(node.idle.back());
  node.idle.pop_back();
  return connection;
}

Result<std::string> Channel::exchange(Node& node, std::string_view method, std::string_view request,
                                      Clock::duration share, Clock::time_point deadline) {
  std::unique_ptr<client::Connection> connection = take_idle(node);
  if (connection || nodes_.size() > 1) deadline = std::min(deadline, Clock::now() + share);
  if (!connection) {
    const Clock::time_point limit =
        may_wait ? deadline : std::min(deadline, Clock::now() + kTimeToConnectWithoutWaiting);
    connection = std::make_unique<client::Connection>(
        PUDICA_TRY(client::Stream::open(node.endpoint, *credentials_, limit)), node.endpoint);
  }
  Result<std::string> answer = connection->call(method, request, deadline);

  const std::scoped_lock lock(mutex_);
  // Whatever has ended this one has most likely ended the others. And a certificate that the daemon
  // no longer takes may have been renewed since the handshake.
  if (!connection->reusable() || (!answer.ok() && is_refusal(answer.error()))) {
    node.idle.clear();
  } else if (node.idle.size() < kMaxIdleConnections) {
    node.idle.push_back(std::move(connection));
  }
  return answer;
}

void Channel::note_outcome(Node& node, bool failed, Clock::time_point start) {
  const Clock::time_point now = Clock::now();
  const auto rest = std::max<Clock::duration>(kShortestRest, kRestPerTimeLost * (now - start));
  const std::scoped_lock lock(mutex_);
  node.resting_until = failed ? now + rest : Clock::time_point();
}

Result<std::string> Channel::call(std::string_view method, std::string_view request,
                                  CallOptions options) {
  const Clock::duration timeout = std::max(timeout_, options.at_least);
  const Clock::time_point deadline = Clock::now() + timeout;
  const Clock::duration share = timeout / std::max<int64_t>(2, std::ssize(nodes_));

  for (milliseconds pause{0};; pause = std::clamp(2 * pause, kFirstPause, kLongestPause)) {
    Error last = client::unreachable("every endpoint has failed a moment ago");
    // A refusal gets a second round, since only a new connection shows a renewed certificate.
    bool hopeful = pause.count() == 0;
    for (Node* node : nodes_to_try(options.spread)) {
      const Clock::time_point start = Clock::now();
      Result<std::string> answer = exchange(*node, method, request, share, deadline);
      const bool failed = !answer.ok() && blames_endpoint(answer.error());
      note_outcome(*node, failed, start);
      if (!failed) served = true;
      if (answer.ok() || (!failed && !is_transient(answer.error()))) return answer;
      last = answer.error();
      last.message = cat(node->endpoint.text, ": ", last.message);
      if (pause.count() == 0) log_line(log_, cat(method, ": ", last.message));
      hopeful = hopeful || is_transient(last);
      if (!failed || Clock::now() >= deadline) break;
    }
    const milliseconds wait = std::max(pause, last.retry_after);
    if (!hopeful || (!may_wait && !served) || Clock::now() + wait >= deadline) return last;
    std::this_thread::sleep_for(wait);
  }
}

}  // namespace pudica::pkcs11
