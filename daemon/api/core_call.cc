#include "api/core_call.h"

#include <grpc/byte_buffer.h>
#include <grpc/grpc_security.h>
#include <grpc/support/alloc.h>
#include <grpc/support/log.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "shared/base/text.h"

namespace pudica::api {
namespace {

std::string_view view_of(const grpc_slice& slice) {
  return as_view(GRPC_SLICE_START_PTR(slice), GRPC_SLICE_LENGTH(slice));
}

grpc_slice slice_of(std::string_view bytes) {
  return grpc_slice_from_copied_buffer(bytes.data(), bytes.size());
}

std::span<grpc_slice> slices_of(grpc_byte_buffer& buffer) {
  return {buffer.data.raw.slice_buffer.slices, buffer.data.raw.slice_buffer.count};
}

}  // namespace

// Those that start together, and post one tag.
class CoreCall::Operations {
 public:
  grpc_op& add(grpc_op_type type) { return all_.at(count_++) = grpc_op{.op = type}; }

  // gRPC refuses only what breaks its rules, however the client behaves.
  void start(grpc_call* call, void* tag) {
    GPR_ASSERT(grpc_call_start_batch(call, all_.data(), count_, tag, nullptr) == GRPC_CALL_OK);
  }

 private:
  std::array<grpc_op, 4> all_;
  size_t count_ = 0;
};

CoreCall::CoreCall(grpc_server* server, grpc_completion_queue* queue, void* tag) {
  GPR_ASSERT(grpc_server_request_call(server, &call_, &details_, &headers_, queue, queue, tag) ==
             GRPC_CALL_OK);
}

CoreCall::~CoreCall() {
  drop_message();
  if (sent_ != nullptr) grpc_byte_buffer_destroy(sent_);
  if (explanation_.refcount != nullptr) grpc_slice_unref(explanation_);
  for (const grpc_metadata& each : std::span(trailers_).first(trailer_count_)) {
    grpc_slice_unref(each.value);
  }
  grpc_call_details_destroy(&details_);
  grpc_metadata_array_destroy(&headers_);
  if (call_ != nullptr) grpc_call_unref(call_);
}

std::string_view CoreCall::method() const { return view_of(details_.method); }

// The call has a reference of its own to the context.
std::string_view CoreCall::auth_property(const char* name) const {
  grpc_auth_context* const context = grpc_call_auth_context(call_);
  grpc_auth_property_iterator all = grpc_auth_context_find_properties_by_name(context, name);
  const grpc_auth_property* const first = grpc_auth_property_iterator_next(&all);
  grpc_auth_context_release(context);
  return first != nullptr ? as_view(first->value, first->value_length) : "";
}

std::string CoreCall::peer() const {
  const std::unique_ptr<char, decltype(&gpr_free)> name(grpc_call_get_peer(call_), gpr_free);
  return name.get();
}

bool CoreCall::has_header(std::string_view name) const {
  return std::ranges::any_of(
      std::span(headers_.metadata, headers_.count),
      [name](const grpc_metadata& each) { return view_of(each.key) == name; });
}

Clock::time_point CoreCall::deadline(Clock::time_point now) const {
  constexpr std::chrono::seconds kForEver = std::chrono::days(365);
  const gpr_timespec left = gpr_time_sub(details_.deadline, gpr_now(details_.deadline.clock_type));
  const std::chrono::seconds seconds(std::max<int64_t>(left.tv_sec, -kForEver.count()));
  if (seconds >= kForEver) return Clock::time_point::max();
  return now + seconds + std::chrono::nanoseconds(left.tv_nsec);
}

void CoreCall::receive(void* tag) {
  Operations operations;
  operations.add(GRPC_OP_RECV_MESSAGE).data.recv_message.recv_message = &received_;
  operations.start(call_, tag);
}

std::optional<size_t> CoreCall::message_size() const {
  if (received_ == nullptr) return std::nullopt;
  return received_->data.raw.slice_buffer.length;
}

std::string CoreCall::take_message() {
  std::string bytes;
  bytes.reserve(received_->data.raw.slice_buffer.length);
  for (const grpc_slice& slice : slices_of(*received_)) bytes += view_of(slice);
  drop_message();
  return bytes;
}

// Freeing wipes too, but a slice can be part of a block that lasts as long as the connection.
void CoreCall::drop_message() {
  if (received_ == nullptr) return;
  for (grpc_slice& slice : slices_of(*received_)) {
    explicit_bzero(GRPC_SLICE_START_PTR(slice), GRPC_SLICE_LENGTH(slice));
  }
  grpc_byte_buffer_destroy(std::exchange(received_, nullptr));
}

void CoreCall::watch(void* tag) {
  Operations operations;
  add_watch(operations);
  operations.start(call_, tag);
}

void CoreCall::send(std::string_view message, bool more_follow, void* tag) {
  Operations operations;
  add_headers(operations);
  add_message(operations, message, more_follow);
  operations.start(call_, tag);
}

// gRPC takes a call that nobody saw end for one that it must cancel.
void CoreCall::finish(const std::optional<std::string>& message,
                      const std::optional<Error>& failure, void* tag) {
  Operations operations;
  add_headers(operations);
  if (message) add_message(operations, *message, true);
  grpc_op& status = operations.add(GRPC_OP_SEND_STATUS_FROM_SERVER);
  status.data.send_status_from_server = {.status = GRPC_STATUS_OK};
  if (failure) add_failure(status, *failure);
  if (!is_watched_) add_watch(operations);
  operations.start(call_, tag);
}

void CoreCall::cancel(Category category, const char* message) {
  grpc_call_cancel_with_status(call_, static_cast<grpc_status_code>(category), message, nullptr);
}

void CoreCall::add_headers(Operations& operations) {
  if (std::exchange(has_sent_headers_, true)) return;
  operations.add(GRPC_OP_SEND_INITIAL_METADATA).data.send_initial_metadata = {};
}

void CoreCall::add_message(Operations& operations, std::string_view message, bool more_follow) {
  if (sent_ != nullptr) grpc_byte_buffer_destroy(sent_);
  grpc_slice slice = slice_of(message);
  sent_ = grpc_raw_byte_buffer_create(&slice, 1);
  grpc_slice_unref(slice);
  grpc_op& operation = operations.add(GRPC_OP_SEND_MESSAGE);
  operation.flags = more_follow ? GRPC_WRITE_BUFFER_HINT : 0;
  operation.data.send_message.send_message = sent_;
}

void CoreCall::add_failure(grpc_op& status, const Error& error) {
  const auto add_trailer = [this](const char* name, std::string_view value) {
    trailers_.at(trailer_count_++) = {grpc_slice_from_static_string(name), slice_of(value)};
  };
  if (!error.reason.empty()) add_trailer("pudica-reason", error.reason);
  if (error.retry_after.count() != 0) {
    add_trailer("pudica-retry-after-ms", cat(error.retry_after.count()));
  }
  explanation_ = slice_of(printable(error.message));
  status.data.send_status_from_server = {
      .trailing_metadata_count = trailer_count_,
      .trailing_metadata = trailers_.data(),
      .status = static_cast<grpc_status_code>(error.category),
      .status_details = error.message.empty() ? nullptr : &explanation_};
}

void CoreCall::add_watch(Operations& operations) {
  is_watched_ = true;
  operations.add(GRPC_OP_RECV_CLOSE_ON_SERVER).data.recv_close_on_server.cancelled = &cancelled_;
}

}  // namespace pudica::api
