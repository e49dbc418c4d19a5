#include "api/call_queue.h"

#include <future>
#include <list>

#include "api/connections/read_meter.h"
#include "api/core_call.h"
#include "api/upload_slots.h"
#include "shared/base/request_limit.h"
#include "shared/base/text.h"
#include "signer/signer.h"

namespace pudica::api {
namespace {

// For a single request to arrive, and for its response to be taken.
constexpr std::chrono::seconds kTransferLimit(60);
// Watching a brief call for its cancelling costs more than it saves, unless the call takes longer.
constexpr std::chrono::milliseconds kLongestUnwatched(20);
constexpr size_t kReadAhead = 64;
// With fewer bytes than this under way on its connection, a request is not a large one.
constexpr size_t kSmallRequest = size_t{16} << 10;

Error oversized(std::string_view method, size_t bytes) {
  return {Category::kResourceExhausted, "TOO_LARGE",
          cat("this request has ", bytes, " bytes, and the limit is ", kMaxRequestMib, " MiB",
              method.starts_with("/pudica.v1.Pudica/Sign")
                  ? "; send a large message's digest, which for an Ed25519 key needs Ed25519ph, or "
                    "split a batch"
                  : "")};
}

class GrpcCall;

// A queue's tag is the address of one of these.
struct Event {
  GrpcCall* call;
  void (GrpcCall::*handle)(bool ok);
};

// It belongs to the queue's thread.
struct CallQueue {
  CallContext& shared;
  grpc_completion_queue* queue;
  UploadSlots uploads;
  std::list<GrpcCall*> calls;
  std::list<GrpcCall*> unwatched;  // Those that have just had their request. Not in `calls`.
  const void* last_connection = nullptr;
  bool has_several_callers = false;  // The last two calls came over different connections.
};

// Reads, answers and writes at once, as far as gRPC allows: one read and one write at a time. Its
// events come on the queue's thread, and it deletes itself after the last.
class GrpcCall final : public Exchange {
 public:
  explicit GrpcCall(CallQueue& queue)
      : queue_(queue), shared_(queue.shared), core_(shared_.server, queue.queue, &arrived_) {
    ++shared_.live_calls;
  }

  ~GrpcCall() {
    if (connection_) shared_.connections.end_call(*connection_);
  }

  const policy::CallerPointer& caller() const override { return caller_; }

  Deadline deadline() const override { return {deadline_, cancelled_}; }

  void on_cancel(std::function<void()> cancelled) override { on_cancel_ = std::move(cancelled); }

  keys::HangUp connection() const override { return connection_->hung_up; }

  bool has_user_agent() const override { return core_.has_header("user-agent"); }

  void reply(Result<std::string> response) override {
    std::unique_lock lock(mutex_);
    --unanswered_;
    response.ok() ? enqueue(*std::move(response)) : void(failure_ = response.error());
    advance(lock);
  }

  void push(const std::string& response) override {
    std::unique_lock lock(mutex_);
    enqueue(response);
    advance(lock);
  }

  Result<> send(const std::string& response) override {
    std::future<bool> sent = sender_.emplace().get_future();
    push(response);
    if (sent.get()) return {};
    return Error{Category::kCancelled, "CANCELLED", "the caller stopped reading"};
  }

  // Cancels the call if it is past its own deadline, or has waited too long for its caller.
  void enforce_deadline(Clock::time_point now) {
    if (now > deadline_) {
      core_.cancel(Category::kDeadlineExceeded, "Deadline Exceeded");
      return;
    }
    std::unique_lock lock(mutex_);
    const bool in_line = upload_ == Upload::kWaiting;
    const bool waits = in_line || writing_ || finishing_ || (reading_ && unanswered_ == 0);
    if (!waits || overdue_) return;
    const bool streams =
        endpoint_ != nullptr && (reading_ ? endpoint_->many_requests : endpoint_->many_responses);
    const std::chrono::seconds limit =
        streams || in_line ? shared_.idle_limit : std::min(shared_.idle_limit, kTransferLimit);
    if (now - active_ < limit) return;
    overdue_ = true;
    lock.unlock();
    shared_.on_bound(streams ? "idle_time" : "transfer_time", holder_.name);
    core_.cancel(Category::kCancelled, "Cancelled on the server side");
  }

  [[nodiscard]] Clock::time_point arrival() const { return arrival_; }

  // From now on, the call hears at once if its caller goes away.
  void watch() {
    if (std::exchange(is_watched_, true)) return;
    move_to(queue_.calls);
    const std::lock_guard lock(mutex_);
    if (finishing_) return;
    ++events_left_;
    core_.watch(&ended_);
  }

 private:
  enum class Upload : uint8_t { kNone, kWaiting, kStarted };

  void arrive(bool ok) {
    if (!ok) {
      destroy();  // The server is shutting down, and the other events will not come.
      return;
    }
    arrival_ = active_ = Clock::now();
    deadline_ = core_.deadline(arrival_);
    new GrpcCall(queue_);
    place_ = list_->insert(list_->end(), this);
    const Result<> admitted = admit();
    if (admitted.ok() && !endpoint_->is_brief) watch();
    if (admitted.ok() && !endpoint_->many_requests) await_only_request();
    after_event([&] {
      if (admitted.ok()) return;
      failure_ = admitted.error();
    });
  }

  void move_to(std::list<GrpcCall*>& list) {
    list.splice(list.end(), *std::exchange(list_, &list), place_);
  }

  Result<> admit() {
    connection_ = shared_.connections.find(core_.peer());
    if (!connection_)
      return Error{Category::kUnavailable, "UNREACHABLE", "the connection is closed"};
    queue_.has_several_callers =
        std::exchange(queue_.last_connection, connection_.get()) != connection_.get();
    identify();
    holder_ = holder_of(*caller_);
    shared_.connections.begin_call(*connection_, holder_);
    const auto found = shared_.endpoints.find(core_.method());
    if (found == shared_.endpoints.end()) return Error{Category::kUnimplemented, "", ""};
    endpoint_ = &found->second;
    return endpoint_->admit ? endpoint_->admit(caller_) : Result<>();
  }

  void identify() {
    const uint64_t generation = shared_.resolver.generation();
    if (std::exchange(identified_in_, generation) == generation) return;
    caller_ = shared_.resolver.identify(credential());
  }

  [[nodiscard]] policy::Credential credential() const {
    const Peer& peer = connection_->peer;
    if (peer.uid) return {peer.uid};
    // None is resumed, unless gRPC was built with a TLS library that tls_sessions.cc cannot reach.
    if (core_.auth_property("ssl_session_reused") != "false") return {.address = peer.host};
    return {std::nullopt, core_.auth_property("x509_pem_cert"),
            core_.auth_property("x509_pem_cert_chain"), peer.host};
  }

  // gRPC takes more than a window's worth of a request only once we have asked for it.
  void await_only_request() {
    if (shared_.connections.await_request(*connection_) < kSmallRequest) {
      read_only_request();
      return;
    }
    watch();
    upload_ = Upload::kWaiting;
    queue_.uploads.enter(holder_.name, start_upload_);
  }

  void read_only_request() {
    const std::lock_guard lock(mutex_);
    read();
  }

  void read() {
    reading_ = true;
    ++events_left_;
    core_.receive(&received_);
  }

  void end_request(size_t bytes) {
    shared_.connections.end_request(*connection_, bytes);
    if (const Upload upload = std::exchange(upload_, Upload::kNone); upload != Upload::kNone) {
      queue_.uploads.leave(holder_.name, start_upload_, upload == Upload::kStarted);
    }
  }

  void receive(bool ok) {
    const bool many = endpoint_->many_requests;
    ok = ok && core_.message_size();
    const size_t size = core_.message_size().value_or(0);
    end_request(size);
    const bool too_large = size > kMaxRequestBytes;
    if (too_large) core_.drop_message();
    ok = ok && !too_large;
    std::unique_lock lock(mutex_);
    reading_ = false;
    read_all_ = !ok || !many;
    if (too_large) {
      failure_ = oversized(core_.method(), size);
    } else if (!ok && !many) {
      failure_ = Error{Category::kInternal, "BAD_MESSAGE", "the call has no request"};
    }
    handling_ = true;
    unanswered_ += ok ? 1 : 0;
    lock.unlock();
    if (ok) {
      identify();  // Rules and revocations may have changed since the headers came.
      if (!is_watched_) move_to(queue_.unwatched);
      endpoint_->handle(*this, core_.take_message());
      if (*cancelled_) tell_of_cancel();
    }
    after_event([this] { handling_ = false; });
  }

  void end(bool /*ok*/) {
    *cancelled_ = core_.was_cancelled();
    tell_of_cancel();
    const bool never_read = upload_ == Upload::kWaiting;
    if (never_read) end_request(0);
    after_event([&] { read_all_ |= never_read; });
  }

  void tell_of_cancel() {
    if (on_cancel_) std::exchange(on_cancel_, nullptr)();
  }

  void enqueue(std::string response) {
    shared_.connections.add_unsent(*connection_, std::ssize(response));
    unsent_.push_back(std::move(response));
  }

  // It counts as unsent until gRPC is done with it.
  std::string dequeue() {
    std::string response = std::move(unsent_.front());
    unsent_.pop_front();
    bytes_in_writing_ = std::ssize(response);
    return response;
  }

  void end_writing(bool ok) {
    after_event([&] {
      writing_ = false;
      if (bytes_in_writing_ > 0) {
        shared_.connections.add_unsent(*connection_, -std::exchange(bytes_in_writing_, 0));
      }
      if (sender_) std::exchange(sender_, std::nullopt)->set_value(ok);
    });
  }

  // Starts whatever can be started. After the last of it, the call may be gone at any moment.
  void advance(std::unique_lock<std::mutex>& lock) {
    if (finishing_) return;
    const bool wants_more = !read_all_ && !failure_;
    if (wants_more && endpoint_->many_requests && !reading_ && !handling_ &&
        unanswered_ + unsent_.size() + (writing_ ? 1 : 0) < kReadAhead) {
      shared_.connections.await_request(*connection_);
      if (!writing_) active_ = Clock::now();
      read();
    }
    if (writing_) return;
    const bool has_all = !wants_more && !reading_ && unanswered_ == 0;
    finishing_ = has_all && unsent_.size() <= (failure_ ? 0 : 1);
    if (!finishing_ && unsent_.empty()) return;
    active_ = Clock::now();
    if (!finishing_) {
      writing_ = true;
      ++events_left_;
      const bool more_follow = unsent_.size() > 1;
      core_.send(dequeue(), more_follow, &written_);
      return;
    }
    const auto last = unsent_.empty() ? std::nullopt : std::optional(dequeue());
    lock.unlock();
    core_.finish(last, failure_, &written_);
  }

  template <typename Update>
  void after_event(const Update& update) {
    std::unique_lock lock(mutex_);
    update();
    if (--events_left_ > 0) {
      advance(lock);
      return;
    }
    lock.unlock();
    list_->erase(place_);
    destroy();
  }

  void destroy() {
    std::atomic<int>& live_calls = shared_.live_calls;
    delete this;
    if (--live_calls == 0) live_calls.notify_all();
  }

  CallQueue& queue_;
  CallContext& shared_;
  Event arrived_{this, &GrpcCall::arrive};
  Event received_{this, &GrpcCall::receive};
  Event written_{this, &GrpcCall::end_writing};
  Event ended_{this, &GrpcCall::end};
  CoreCall core_;
  bool is_watched_ = false;
  Clock::time_point arrival_;
  Clock::time_point deadline_;
  std::list<GrpcCall*>* list_ = &queue_.calls;
  std::list<GrpcCall*>::iterator place_;
  ConnectionTable::Pointer connection_;
  const Endpoint* endpoint_ = nullptr;
  std::optional<uint64_t> identified_in_;  // the resolver's generation
  policy::CallerPointer caller_;
  Holder holder_;
  Upload upload_ = Upload::kNone;
  std::function<void()> on_cancel_;
  std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>(false);

  std::mutex mutex_;     // For the rest, which a reply changes too.
  int events_left_ = 2;  // The arrival and the finish; others count from when they start.
  bool reading_ = false;
  bool handling_ = false;
  bool read_all_ = false;
  bool writing_ = false;
  bool finishing_ = false;
  bool overdue_ = false;
  std::optional<Error> failure_;
  size_t unanswered_ = 0;
  std::list<std::string> unsent_;
  ptrdiff_t bytes_in_writing_ = 0;
  std::optional<std::promise<bool>> sender_;
  Clock::time_point active_;  // When the wait for the caller began.

  const UploadSlots::Start start_upload_ = [this] {
    upload_ = Upload::kStarted;
    active_ = Clock::now();
    read_only_request();
  };
};

}  // namespace

Holder holder_of(const policy::Caller& caller) {
  if (caller.is_owner()) return {Holder::Kind::kOwner, caller.name()};
  return caller.has_grant() ? Holder{Holder::Kind::kGranted, caller.name()} : kNoGrant;
}

void serve_calls(CallContext& context, grpc_completion_queue* queue,
                 const std::function<void()>& ready) {
  constexpr std::chrono::seconds kPeriod(1);
  CallQueue own{context, queue, UploadSlots(context.upload_slots)};
  new GrpcCall(own);
  ready();
  Signer::Gathering gathering;
  bool was_empty = false;
  gpr_timespec next_check{};
  for (Clock::time_point last_check;;) {
    const Clock::time_point now = Clock::now();
    while (!own.unwatched.empty() && (!gathering.holds_work() ||
                                      now - own.unwatched.front()->arrival() > kLongestUnwatched)) {
      own.unwatched.front()->watch();
    }
    if (now - last_check >= kPeriod) {
      for (GrpcCall* call : own.calls) call->enforce_deadline(now);
      context.connections.tend();
      last_check = now;
      next_check = gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                gpr_time_from_seconds(kPeriod.count(), GPR_TIMESPAN));
    }
    ReadMeter::begin_turn();
    const grpc_event posted = grpc_completion_queue_next(
        queue, gathering.holds_work() ? gpr_inf_past(GPR_CLOCK_MONOTONIC) : next_check, nullptr);
    if (posted.type == GRPC_QUEUE_SHUTDOWN) return;
    if (posted.type == GRPC_QUEUE_TIMEOUT) {
      // Straight after an event, gRPC says so without a look at its sockets.
      if (std::exchange(was_empty, true) || !own.has_several_callers) gathering.finish();
      continue;
    }
    was_empty = false;
    const auto [call, handle] = *static_cast<Event*>(posted.tag);
    (call->*handle)(posted.success != 0);
    // Calls that came together with this one would have arrived by now.
    const bool is_alone =
        own.unwatched.size() == 1 && own.calls.empty() && !own.has_several_callers;
    is_alone ? gathering.finish() : gathering.carry_on();
  }
}

}  // namespace pudica::api
