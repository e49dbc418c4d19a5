#include "common/http2/connection.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "shared/base/text.h"

namespace pudica::client {
namespace {

constexpr size_t kMaxAnswerSize = 16 << 20;
constexpr size_t kPrefixSize = 5;

// gRPC puts a flag for compression and a length before each message.
std::string prefix_for(size_t size) {
  const uint32_t length = htonl(size);
  return cat(std::string(1, '\0'), as_view(&length, sizeof length));
}

nghttp2_nv header(std::string_view name, std::string_view value) {
  // nghttp2 only copies them.
  return {const_cast<uint8_t*>(byte_data(name)), const_cast<uint8_t*>(byte_data(value)),
          name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const auto byte =
        text[0] == '%' && text.size() >= 3 ? from_hex(text.substr(1, 2)) : std::nullopt;
    decoded += byte ? (*byte)[0] : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return decoded;
}

Error http2_error(ssize_t code) {
  return unreachable(cat("HTTP/2 failed: ", nghttp2_strerror(static_cast<int>(code))));
}

// A daemon always says 200, so this is the word of a proxy or of another service. It tells nothing
// about a key or a grant.
Error http_error(std::string_view status) {
  const bool may_pass = status == "429" || status == "502" || status == "503" || status == "504";
  return {may_pass ? Category::kUnavailable : Category::kUnauthenticated, "BAD_HTTP_STATUS",
          cat("the answer has the HTTP status ", status,
              "; check that the endpoint is a daemon, and any proxy before it")};
}

}  // namespace

std::optional<std::string> Call::take_message() {
  if (body_.size() < kPrefixSize || body_[0] != '\0') return std::nullopt;
  uint32_t length = 0;
  std::memcpy(&length, &body_[1], sizeof length);
  const size_t size = ntohl(length);
  if (body_.size() - kPrefixSize < size) return std::nullopt;
  std::string message = body_.substr(kPrefixSize, size);
  explicit_bzero(body_.data(), kPrefixSize + size);  // It may be a decryption.
  body_.erase(0, kPrefixSize + size);
  return message;
}

Result<> Call::status() const {
  const std::optional<uint64_t> status = parse_number(status_);
  const bool is_http_failure = !http_status_.empty() && http_status_ != "200";
  if (is_http_failure && status.value_or(0) == 0) return http_error(http_status_);
  if (!status) return unreachable("the call ended without a gRPC status");
  if (*status == 0) return {};
  const auto category = static_cast<Category>(std::min<uint64_t>(*status, UINT8_MAX));
  const uint64_t pause = parse_number(retry_after_ms_).value_or(0);
  return Error{category, reason_.empty() ? std::string(name_of(category)) : reason_, message_,
               std::chrono::milliseconds(std::min<uint64_t>(pause, UINT32_MAX))};
}

Result<std::string> Call::only_message() {
  PUDICA_TRY(status());
  std::optional<std::string> message = take_message();
  if (message && body_.empty()) return *std::move(message);
  return Error{Category::kInternal, "BAD_ANSWER", "the answer is not one gRPC message"};
}

struct Connection::Callbacks {
  static Call* call_on(nghttp2_session* session, int32_t stream) {
    return static_cast<Call*>(nghttp2_session_get_stream_user_data(session, stream));
  }

  static ssize_t supply(nghttp2_session* /*session*/, int32_t /*stream*/, uint8_t* buffer,
                        size_t room, uint32_t* flags, nghttp2_data_source* source, void* /*user*/) {
    Call& call = *static_cast<Call*>(source->ptr);
    if (call.unsent_.empty() && !call.sent_last_) return NGHTTP2_ERR_DEFERRED;
    const size_t size = call.unsent_.copy(reinterpret_cast<char*>(buffer), room);
    call.unsent_.erase(0, size);
    if (call.unsent_.empty() && call.sent_last_) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }

  static int on_header(nghttp2_session* session, const nghttp2_frame* frame,
                       const uint8_t* name_bytes, size_t name_size, const uint8_t* value_bytes,
                       size_t value_size, uint8_t /*flags*/, void* /*user*/) {
    Call* const call = call_on(session, frame->hd.stream_id);
    if (call == nullptr) return 0;
    const std::string_view name = as_view(name_bytes, name_size);
    const std::string_view value = as_view(value_bytes, value_size);
    if (name == ":status") call->http_status_ = value;
    if (name == "grpc-status") call->status_ = value;
    if (name == "grpc-message") call->message_ = percent_decode(value);
    if (name == "pudica-reason") call->reason_ = value;
    if (name == "pudica-retry-after-ms") call->retry_after_ms_ = value;
    return 0;
  }

  static int on_data(nghttp2_session* session, uint8_t /*flags*/, int32_t stream,
                     const uint8_t* data, size_t size, void* /*user*/) {
    Call* const call = call_on(session, stream);
    if (call == nullptr) return 0;
    if (call->body_.size() + size > kMaxAnswerSize) return NGHTTP2_ERR_CALLBACK_FAILURE;
    call->body_ += as_view(data, size);
    return 0;
  }

  static int on_close(nghttp2_session* session, int32_t stream, uint32_t /*code*/, void* user) {
    if (Call* const call = call_on(session, stream)) {
      call->finished_ = true;
      static_cast<Connection*>(user)->finished_.push_back(call);
    }
    return 0;
  }
};

Connection::Connection(Stream stream, const Endpoint& endpoint)
    : stream_(std::move(stream)),
      scheme_(endpoint.is_unix() ? "http" : "https"),
      authority_(endpoint.is_unix() ? "localhost" : endpoint.text) {
  nghttp2_session_callbacks* callbacks = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
  const Owned<nghttp2_session_callbacks, nghttp2_session_callbacks_del> owner(callbacks);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::on_header);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::on_data);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::on_close);

  nghttp2_session* session = nullptr;
  if (nghttp2_session_client_new(&session, callbacks, this) != 0) throw std::bad_alloc();
  session_.reset(session);
  // The usual windows would allow only 64 KiB of answers for each round trip.
  const std::array<nghttp2_settings_entry, 2> settings{
      {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kMaxAnswerSize}}};
  if (nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings.data(), settings.size()) != 0 ||
      nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, kMaxAnswerSize) != 0) {
    throw std::bad_alloc();
  }
}

bool Connection::reusable() const {
  return single_.finished_ && !single_.status_.empty() &&
         nghttp2_session_check_request_allowed(session_.get()) != 0;
}

Result<> Connection::begin(Call& call, std::string_view method, Clock::time_point deadline) {
  call = {};
  if (nghttp2_session_check_request_allowed(session_.get()) == 0) {
    return unreachable("the daemon takes no more calls on this connection");
  }
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  const std::string timeout = cat(std::max<int64_t>(left.count(), 1), "m");
  const std::string path = cat("/pudica.v1.Pudica/", method);
  const std::array headers = {header(":method", "POST"), header(":scheme", scheme_),
                              header(":path", path), header(":authority", authority_),
                              header("content-type", "application/grpc"), header("te", "trailers"),
                              // Without one, the daemon shows only the first release's key types.
                              header("user-agent", "pudica-http2"),
                              header("grpc-timeout", timeout)};
  const nghttp2_data_provider body{.source = {.ptr = &call}, .read_callback = Callbacks::supply};
  call.stream_ =
      nghttp2_submit_request(session_.get(), nullptr, headers.data(), headers.size(), &body, &call);
  if (call.stream_ < 0) return http2_error(call.stream_);
  return {};
}

// Resuming fails, and need not work, unless the stream waits for more to send.
void Connection::send(Call& call, std::string_view message) {
  call.unsent_.append(prefix_for(message.size())).append(message);
  nghttp2_session_resume_data(session_.get(), call.stream_);
}

void Connection::end_requests(Call& call) {
  call.sent_last_ = true;
  nghttp2_session_resume_data(session_.get(), call.stream_);
}

// All pending frames leave in one write, so that the daemon wakes once for a call.
Result<> Connection::flush(Clock::time_point deadline) {
  frames_.clear();
  while (true) {
    const uint8_t* frame = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_.get(), &frame);
    if (size < 0) return http2_error(size);
    if (size == 0) return stream_.write(frames_, deadline);
    frames_ += as_view(frame, size);
  }
}

// What is due after the last frame that it reads, such as the answer to a ping, goes with the next.
Result<std::span<Call* const>> Connection::exchange(Clock::time_point deadline) {
  finished_.clear();
  PUDICA_TRY(flush(deadline));
  if (finished_.empty()) {
    const size_t size = PUDICA_TRY(stream_.read(buffer_, deadline));
    const ssize_t used =
        nghttp2_session_mem_recv(session_.get(), byte_data(as_view(buffer_.data(), size)), size);
    if (used < 0) return http2_error(used);
  }
  return std::span<Call* const>(finished_);
}

Result<std::string> Connection::call(std::string_view method, std::string_view request,
                                     Clock::time_point deadline) {
  PUDICA_TRY(begin(single_, method, deadline));
  send(single_, request);
  end_requests(single_);
  while (!single_.finished()) PUDICA_TRY(exchange(deadline));
  return single_.only_message();
}

}  // namespace pudica::client
