#include "pkcs11/rpc/connection.h"

#include <arpa/inet.h>

#include <algorithm>
#include <new>

#include "shared/base/text.h"

namespace pudica::pkcs11 {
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

struct Connection::Callbacks {
  static Exchange& of(void* exchange) { return *static_cast<Exchange*>(exchange); }

  static ssize_t supply(nghttp2_session* /*session*/, int32_t /*stream*/, uint8_t* buffer,
                        size_t room, uint32_t* flags, nghttp2_data_source* /*source*/, void* user) {
    std::string& unsent = of(user).unsent;
    const size_t size = unsent.copy(reinterpret_cast<char*>(buffer), room);
    unsent.erase(0, size);
    if (unsent.empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }

  static int on_header(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                       const uint8_t* name_bytes, size_t name_size, const uint8_t* value_bytes,
                       size_t value_size, uint8_t /*flags*/, void* user) {
    const std::string_view name = as_view(name_bytes, name_size);
    const std::string_view value = as_view(value_bytes, value_size);
    if (name == ":status") of(user).http_status = value;
    if (name == "grpc-status") of(user).status = value;
    if (name == "grpc-message") of(user).message = percent_decode(value);
    if (name == "pudica-reason") of(user).reason = value;
    if (name == "pudica-retry-after-ms") of(user).retry_after_ms = value;
    return 0;
  }

  static int on_data(nghttp2_session* /*session*/, uint8_t /*flags*/, int32_t /*stream*/,
                     const uint8_t* data, size_t size, void* user) {
    if (of(user).body.size() + size > kMaxAnswerSize) return NGHTTP2_ERR_CALLBACK_FAILURE;
    of(user).body += as_view(data, size);
    return 0;
  }

  static int on_close(nghttp2_session* /*session*/, int32_t /*stream*/, uint32_t /*code*/,
                      void* user) {
    of(user).finished = true;
    return 0;
  }
};

Connection::Connection(Stream stream, const client::Endpoint& endpoint)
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
  if (nghttp2_session_client_new(&session, callbacks, &exchange_) != 0) throw std::bad_alloc();
  session_.reset(session);
  const nghttp2_settings_entry no_push{NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
  if (nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, &no_push, 1) != 0) throw std::bad_alloc();
}

bool Connection::reusable() const {
  return exchange_.finished && !exchange_.status.empty() &&
         nghttp2_session_check_request_allowed(session_.get()) != 0;
}

Result<> Connection::submit(std::string_view method, Clock::time_point deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  const std::string timeout = cat(std::max<int64_t>(left.count(), 1), "m");
  const std::string path = cat("/pudica.v1.Pudica/", method);
  const std::array headers = {header(":method", "POST"), header(":scheme", scheme_),
                              header(":path", path), header(":authority", authority_),
                              header("content-type", "application/grpc"), header("te", "trailers"),
                              // Without one, the daemon shows only the first release's key types.
                              header("user-agent", "pudica-pkcs11"),
                              header("grpc-timeout", timeout)};
  const nghttp2_data_provider body{.read_callback = Callbacks::supply};
  const int32_t stream = nghttp2_submit_request(session_.get(), nullptr, headers.data(),
                                                headers.size(), &body, nullptr);
  if (stream < 0) return http2_error(stream);
  return {};
}

// All pending frames leave in one write, so that the daemon wakes once for a call.
Result<> Connection::flush(Clock::time_point deadline) {
  std::string frames;
  while (true) {
    const uint8_t* frame = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_.get(), &frame);
    if (size < 0) return http2_error(size);
    if (size == 0) return stream_.write(frames, deadline);
    frames += as_view(frame, size);
  }
}

Result<std::string> Connection::outcome() {
  const std::optional<uint64_t> status = parse_number(exchange_.status);
  const bool is_http_failure = !exchange_.http_status.empty() && exchange_.http_status != "200";
  if (is_http_failure && status.value_or(0) == 0) return http_error(exchange_.http_status);
  if (!status) return unreachable("the call ended without a gRPC status");
  if (*status != 0) {
    const auto category = static_cast<Category>(std::min<uint64_t>(*status, UINT8_MAX));
    const uint64_t pause = parse_number(exchange_.retry_after_ms).value_or(0);
    return Error{
        category, exchange_.reason.empty() ? std::string(name_of(category)) : exchange_.reason,
        exchange_.message, std::chrono::milliseconds(std::min<uint64_t>(pause, UINT32_MAX))};
  }
  std::string& body = exchange_.body;
  if (body.size() < kPrefixSize || !body.starts_with(prefix_for(body.size() - kPrefixSize))) {
    return Error{Category::kInternal, "BAD_ANSWER", "the answer is not one gRPC message"};
  }
  return std::move(body.erase(0, kPrefixSize));
}

Result<std::string> Connection::call(std::string_view method, std::string_view request,
                                     Clock::time_point deadline) {
  exchange_ = {.unsent = cat(prefix_for(request.size()), request)};
  PUDICA_TRY(submit(method, deadline));
  PUDICA_TRY(flush(deadline));
  while (!exchange_.finished) {
    const size_t size = PUDICA_TRY(stream_.read(buffer_, deadline));
    const ssize_t used =
        nghttp2_session_mem_recv(session_.get(), byte_data(as_view(buffer_.data(), size)), size);
    if (used < 0) return http2_error(used);
    // What is due after the last frame, such as the answer to a ping, goes with the next call.
    if (!exchange_.finished) PUDICA_TRY(flush(deadline));
  }
  return outcome();
}

}  // namespace pudica::pkcs11
