// One call, through gRPC's C interface. The C++ one does much for each call that we have no use
// for.
#pragma once

#include <grpc/grpc.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "shared/base/deadline.h"

namespace pudica::api {

// Whatever takes a tag posts it to the queue when it is done. Destroy the call after the last.
// One thread at a time may start things, apart from cancel().
class CoreCall {
 public:
  // Waits for a client's next call. If that tag fails, the server is shutting down.
  CoreCall(grpc_server* server, grpc_completion_queue* queue, void* tag);
  CoreCall(const CoreCall&) = delete;
  CoreCall& operator=(const CoreCall&) = delete;
  ~CoreCall();

  // The views last as long as the call.
  [[nodiscard]] std::string_view method() const;
  [[nodiscard]] std::string_view auth_property(const char* name) const;
  [[nodiscard]] std::string peer() const;
  [[nodiscard]] bool has_header(std::string_view name) const;
  [[nodiscard]] Clock::time_point deadline(Clock::time_point now) const;

  void receive(void* tag);
  // None once the client has sent its last.
  [[nodiscard]] std::optional<size_t> message_size() const;
  // Each of these wipes gRPC's copy.
  std::string take_message();
  void drop_message();

  // Posts the tag when the call has ended, for any reason. It is optional, but must precede
  // finish().
  void watch(void* tag);
  [[nodiscard]] bool was_cancelled() const { return cancelled_ != 0; }

  // With `more_follow`, the message may wait to leave together with them.
  void send(std::string_view message, bool more_follow, void* tag);
  void finish(const std::optional<std::string>& message, const std::optional<Error>& failure,
              void* tag);
  void cancel(Category category, const char* message);

 private:
  class Operations;

  void add_headers(Operations& operations);
  void add_message(Operations& operations, std::string_view message, bool more_follow);
  void add_failure(grpc_op& status, const Error& error);
  void add_watch(Operations& operations);

  grpc_call* call_ = nullptr;
  grpc_call_details details_{};
  grpc_metadata_array headers_{};
  bool has_sent_headers_ = false;
  bool is_watched_ = false;
  int cancelled_ = 0;
  // gRPC may use these until its operation is done.
  grpc_byte_buffer* received_ = nullptr;
  grpc_byte_buffer* sent_ = nullptr;
  grpc_slice explanation_{};
  std::array<grpc_metadata, 2> trailers_{};
  size_t trailer_count_ = 0;
};

}  // namespace pudica::api
