#include "api/call_queue.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/grpcpp.h>

#include <cstring>
#include <future>
#include <list>

#include "api/connections/read_meter.h"
#include "api/upload_slots.h"
#include "shared/base/request_limit.h"
#include "shared/base/text.h"
#include "signer/signer.h"

namespace pudica::api {
namespace {

using grpc::ByteBuffer;

// A queue's tag is the address of one of these.
using Event = std::function<void(bool ok)>;

// For a single request to arrive, and for its response to be taken.
constexpr std::chrono::seconds kTransferLimit(60);
constexpr size_t kReadAhead = 64;
// With fewer bytes than this under way on its connection, a request is not a large one.
constexpr size_t kSmallRequest = size_t{16} << 10;

// The buffer lets go of its slices last, and so frees them within the library, as it must. They are
// wiped here, because they can be parts of a block that lasts as long as the connection.
std::string take_bytes(ByteBuffer& buffer) {
  std::string bytes;
  bytes.reserve(buffer.Length());
  if (std::vector<grpc::Slice> slices; buffer.Dump(&slices).ok()) {
    for (const grpc::Slice& slice : slices) {
      bytes += as_view(slice.begin(), slice.size());
      explicit_bzero(const_cast<uint8_t*>(slice.begin()), slice.size());
    }
  }
  buffer.Clear();
  return bytes;
}

ByteBuffer to_buffer(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

Error oversized(std::string_view method, size_t bytes) {
  return {Category::kResourceExhausted, "TOO_LARGE",
          cat("this request has ", bytes, " bytes, and the limit is ", kMaxRequestMib, " MiB",
              method.starts_with("/pudica.v1.Pudica/Sign")
                  ? "; send a large message's digest, which for an Ed25519 key needs Ed25519ph, or "
                    "split a batch"
                  : "")};
}

class GrpcCall;

// It belongs to the queue's thread.
struct CallQueue {
  CallContext& shared;
  grpc::ServerCompletionQueue& queue;
  UploadSlots uploads;
  std::list<GrpcCall*> calls;
  std::weak_ptr<const void> last_connection;
  bool has_several_callers = false;  // The last two calls came over different connections.
};

// Reads, answers and writes at once, as far as gRPC allows: one read and one write at a time. Its
// events come on the queue's thread, and it deletes itself after the last.
class GrpcCall final : public Exchange {
 public:
  explicit GrpcCall(CallQueue& queue) : queue_(queue), shared_(queue.shared) {
    ++shared_.live_calls;
    context_.AsyncNotifyWhenDone(&ended_);
    shared_.service.RequestCall(&context_, &stream_, &queue.queue, &queue.queue, &arrived_);
  }

  ~GrpcCall() {
    if (connection_) shared_.connections.end_call(*connection_);
  }

  const policy::CallerPointer& caller() const override { return caller_; }

  Deadline deadline() const override {
    const auto left = context_.deadline() - std::chrono::system_clock::now();
    const bool has_deadline = left < std::chrono::hours(24 * 365);
    return {has_deadline ? Clock::now() + left : Clock::time_point::max(), cancelled_};
  }

  void on_cancel(std::function<void()> cancelled) override { on_cancel_ = std::move(cancelled); }

  keys::HangUp connection() const override { return connection_->hung_up; }

  bool has_user_agent() const override { return context_.client_metadata().contains("user-agent"); }

  void reply(Result<std::string> response) override {
    std::unique_lock lock(mutex_);
    --unanswered_;
    response.ok() ? enqueue(*response) : void(failure_ = response.error());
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

  // Cancels the call if it has waited too long for its caller.
  void enforce_deadline(Clock::time_point now) {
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
    context_.TryCancel();
  }

 private:
  enum class Upload : uint8_t { kNone, kWaiting, kStarted };

  void arrive(bool ok) {
    if (!ok) {
      destroy();  // The server is shutting down, and the other events will not come.
      return;
    }
    new GrpcCall(queue_);
    place_ = queue_.calls.insert(queue_.calls.end(), this);
    const Result<> admitted = admit();
    if (admitted.ok() && !endpoint_->many_requests) await_only_request();
    after_event([&] {
      if (admitted.ok()) return;
      failure_ = admitted.error();
    });
  }

  Result<> admit() {
    connection_ = shared_.connections.find(context_.peer());
    if (!connection_)
      return Error{Category::kUnavailable, "UNREACHABLE", "the connection is closed"};
    queue_.has_several_callers =
        std::exchange(queue_.last_connection, connection_).lock() != connection_;
    credential_ = credential();
    caller_ = shared_.resolver.identify(credential_);
    holder_ = holder_of(*caller_);
    shared_.connections.begin_call(*connection_, holder_);
    const auto found = shared_.endpoints.find(context_.method());
    if (found == shared_.endpoints.end()) return Error{Category::kUnimplemented, "", ""};
    endpoint_ = &found->second;
    return endpoint_->admit ? endpoint_->admit(caller_) : Result<>();
  }

  // The views last as long as the call.
  policy::Credential credential() const {
    if (connection_->peer.uid) return {connection_->peer.uid};
    const auto first = [auth = context_.auth_context()](const char* name) {
      const auto values = auth ? auth->FindPropertyValues(name) : std::vector<grpc::string_ref>();
      return values.empty() ? std::string_view() : as_view(values[0].data(), values[0].size());
    };
    // None is resumed, unless gRPC was built with a TLS library that tls_sessions.cc cannot reach.
    if (first("ssl_session_reused") != "false") return {.address = connection_->peer.host};
    return {std::nullopt, first("x509_pem_cert"), first("x509_pem_cert_chain"),
            connection_->peer.host};
  }

  // gRPC takes more than a window's worth of a request only once we have asked for it.
  void await_only_request() {
    if (shared_.connections.await_request(*connection_) < kSmallRequest) {
      read_only_request();
      return;
    }
    upload_ = Upload::kWaiting;
    active_ = Clock::now();
    queue_.uploads.enter(holder_.name, start_upload_);
  }

  void read_only_request() {
    const std::lock_guard lock(mutex_);
    read();
  }

  void read() {
    reading_ = true;
    ++events_left_;
    if (!writing_) active_ = Clock::now();
    stream_.Read(&request_, &received_);
  }

  void end_request(size_t bytes) {
    shared_.connections.end_request(*connection_, bytes);
    if (const Upload upload = std::exchange(upload_, Upload::kNone); upload != Upload::kNone) {
      queue_.uploads.leave(holder_.name, start_upload_, upload == Upload::kStarted);
    }
  }

  void receive(bool ok) {
    const bool many = endpoint_->many_requests;
    const size_t size = ok ? request_.Length() : 0;
    end_request(size);
    const bool too_large = size > kMaxRequestBytes;
    if (too_large) request_.Clear();
    ok = ok && !too_large;
    std::unique_lock lock(mutex_);
    reading_ = false;
    read_all_ = !ok || !many;
    if (too_large) {
      failure_ = oversized(context_.method(), size);
    } else if (!ok && !many) {
      failure_ = Error{Category::kInternal, "BAD_MESSAGE", "the call has no request"};
    }
    handling_ = true;
    unanswered_ += ok ? 1 : 0;
    lock.unlock();
    if (ok) {
      // Rules and revocations may have changed since the headers came.
      caller_ = shared_.resolver.identify(credential_);
      endpoint_->handle(*this, take_bytes(request_));
      if (*cancelled_) tell_of_cancel();
    }
    after_event([this] { handling_ = false; });
  }

  void end() {
    *cancelled_ = context_.IsCancelled();
    tell_of_cancel();
    const bool never_read = upload_ == Upload::kWaiting;
    if (never_read) end_request(0);
    after_event([&] { read_all_ |= never_read; });
  }

  void tell_of_cancel() {
    if (on_cancel_) std::exchange(on_cancel_, nullptr)();
  }

  void enqueue(const std::string& response) {
    unsent_.push_back(to_buffer(response));
    shared_.connections.add_unsent(*connection_, std::ssize(response));
  }

  void dequeue() {
    shared_.connections.add_unsent(*connection_, -static_cast<ptrdiff_t>(unsent_.front().Length()));
    unsent_.pop_front();
  }

  // Starts whatever can be started. After the last of it, the call may be gone at any moment.
  void advance(std::unique_lock<std::mutex>& lock) {
    if (finishing_) return;
    const bool wants_more = !read_all_ && !failure_;
    if (wants_more && endpoint_->many_requests && !reading_ && !handling_ &&
        unanswered_ + unsent_.size() < kReadAhead) {
      shared_.connections.await_request(*connection_);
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
      // Answers that are ready together leave in one write.
      grpc::WriteOptions options;
      if (unsent_.size() > 1) options.set_buffer_hint();
      stream_.Write(unsent_.front(), options, &sent_);
      return;
    }
    lock.unlock();
    if (unsent_.empty()) {
      stream_.Finish(failure_ ? status_of(*failure_) : grpc::Status::OK, &finished_);
    } else {
      stream_.WriteAndFinish(unsent_.front(), {}, grpc::Status::OK, &finished_);
    }
  }

  grpc::Status status_of(const Error& error) {
    if (!error.reason.empty()) context_.AddTrailingMetadata("pudica-reason", error.reason);
    if (error.retry_after.count() != 0) {
      context_.AddTrailingMetadata("pudica-retry-after-ms", cat(error.retry_after.count()));
    }
    return {static_cast<grpc::StatusCode>(error.category), printable(error.message)};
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
    queue_.calls.erase(place_);
    destroy();
  }

  void destroy() {
    std::atomic<int>& live_calls = shared_.live_calls;
    delete this;
    if (--live_calls == 0) live_calls.notify_all();
  }

  CallQueue& queue_;
  CallContext& shared_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  ByteBuffer request_;
  std::list<GrpcCall*>::iterator place_;
  ConnectionTable::Pointer connection_;
  const Endpoint* endpoint_ = nullptr;
  policy::Credential credential_;
  policy::CallerPointer caller_;
  Holder holder_;
  Upload upload_ = Upload::kNone;
  std::function<void()> on_cancel_;
  std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>(false);

  std::mutex mutex_;     // For the rest, which a reply changes too.
  int events_left_ = 3;  // The arrival, the finish and the end; others count from when they start.
  bool reading_ = false;
  bool handling_ = false;
  bool read_all_ = false;
  bool writing_ = false;
  bool finishing_ = false;
  bool overdue_ = false;
  std::optional<Error> failure_;
  size_t unanswered_ = 0;
  std::list<ByteBuffer> unsent_;
  std::optional<std::promise<bool>> sender_;
  Clock::time_point active_;  // When the wait for the caller began.

  const UploadSlots::Start start_upload_ = [this] {
    upload_ = Upload::kStarted;
    read_only_request();
  };
  Event arrived_ = [this](bool ok) { arrive(ok); };
  Event received_ = [this](bool ok) { receive(ok); };
  Event ended_ = [this](bool) { end(); };
  Event sent_ = [this](bool ok) {
    after_event([&] {
      writing_ = false;
      dequeue();
      if (sender_) std::exchange(sender_, std::nullopt)->set_value(ok);
    });
  };
  Event finished_ = [this](bool) {
    after_event([this] {
      if (!unsent_.empty()) dequeue();
    });
  };
};

}  // namespace

Holder holder_of(const policy::Caller& caller) {
  if (caller.is_owner()) return {Holder::Kind::kOwner, caller.name()};
  return caller.has_grant() ? Holder{Holder::Kind::kGranted, caller.name()} : kNoGrant;
}

void serve_calls(CallContext& context, grpc::ServerCompletionQueue& queue,
                 const std::function<void()>& ready) {
  constexpr std::chrono::seconds kPeriod(1);
  CallQueue own{context, queue, UploadSlots(context.upload_slots)};
  new GrpcCall(own);
  ready();
  Signer::Gathering gathering;
  bool was_empty = false;
  for (Clock::time_point next_check;;) {
    if (const Clock::time_point now = Clock::now(); now >= next_check) {
      for (GrpcCall* call : own.calls) call->enforce_deadline(now);
      context.connections.tend();
      next_check = now + kPeriod;
    }
    void* tag = nullptr;
    bool ok = false;
    ReadMeter::begin_turn();
    const gpr_timespec until =
        gathering.holds_work() ? gpr_inf_past(GPR_CLOCK_MONOTONIC)
                               : gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                              gpr_time_from_seconds(kPeriod.count(), GPR_TIMESPAN));
    const auto status = queue.AsyncNext(&tag, &ok, until);
    if (status == grpc::CompletionQueue::SHUTDOWN) return;
    if (status == grpc::CompletionQueue::TIMEOUT) {
      // Straight after an event, gRPC says so without a look at its sockets.
      if (std::exchange(was_empty, true) || !own.has_several_callers) gathering.finish();
      continue;
    }
    was_empty = false;
    const Event event = *static_cast<Event*>(tag);  // A copy, because it may delete its owner.
    event(ok);
    gathering.carry_on();
  }
}

}  // namespace pudica::api
