#include "pkcs11_daemon.h"

#include <nghttp2/nghttp2.h>

#include <array>
#include <protozero/pbf_writer.hpp>

#include "common/http2/stream.h"
#include "samples.h"

// The module pauses before it repeats a call.
extern "C" int skip_pause(const timespec* wanted, timespec* left) __asm__("__wrap_nanosleep");
int skip_pause(const timespec* /*wanted*/, timespec* /*left*/) { return 0; }

namespace pudica::fuzz {
namespace {

// After this many writes it hangs up, and that ends the module's retries.
constexpr int kMostWrites = 200;

std::string der(char tag, std::string_view contents) {
  const size_t size = contents.size();
  const std::string length =
      size < 0x80 ? std::string{static_cast<char>(size)}
                  : std::string{'\x82', static_cast<char>(size >> 8), static_cast<char>(size)};
  return cat(std::string{tag}, size >= 0x80 && size < 0x100 ? "\x81" + length.substr(2) : length,
             contents);
}

class ScriptedDaemon {
 public:
  explicit ScriptedDaemon(Spoiler& spoil) : spoil_(spoil) {}

  void accept() {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session* session = nullptr;
    nghttp2_session_server_new(&session, callbacks, this);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, nullptr, 0);
    session_.reset(session);
    unread_.clear();
  }

  bool receive(std::string_view bytes) {
    if (++writes_ > kMostWrites) return false;
    nghttp2_session_mem_recv(session_.get(), byte_data(bytes), bytes.size());
    std::string frames;
    const uint8_t* frame = nullptr;
    while (const ssize_t size = nghttp2_session_mem_send(session_.get(), &frame)) {
      if (size < 0) return false;
      frames += as_view(frame, size);
    }
    if (!frames.empty()) unread_ += spoil_(kWire, frames);
    return true;
  }

  size_t send(std::span<char> buffer) {
    const size_t size = unread_.copy(buffer.data(), buffer.size());
    unread_.erase(0, size);
    return size;
  }

 private:
  static ScriptedDaemon& of(void* user) { return *static_cast<ScriptedDaemon*>(user); }

  static nghttp2_nv field(std::string_view name, std::string_view value) {
    return {const_cast<uint8_t*>(byte_data(name)), const_cast<uint8_t*>(byte_data(value)),
            name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
  }

  static int on_header(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                       const uint8_t* name, size_t name_size, const uint8_t* value, size_t size,
                       uint8_t /*flags*/, void* user) {
    if (as_view(name, name_size) != ":path") return 0;
    of(user).method_ = split(as_view(value, size), '/').back();
    of(user).request_.clear();
    return 0;
  }

  static int on_data(nghttp2_session* /*session*/, uint8_t /*flags*/, int32_t /*stream*/,
                     const uint8_t* data, size_t size, void* user) {
    of(user).request_ += as_view(data, size);
    return 0;
  }

  static int on_frame(nghttp2_session* session, const nghttp2_frame* frame, void* user) {
    if (frame->hd.type != NGHTTP2_DATA || (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) == 0)
      return 0;
    ScriptedDaemon& daemon = of(user);
    const std::string message = daemon.spoil_(kMessage, daemon.answer());
    const uint32_t length = __builtin_bswap32(message.size());
    daemon.body_ = daemon.spoil_(kBody, cat(std::string{0}, bytes_of(length), message));
    const nghttp2_nv status = field(":status", "200");
    const nghttp2_data_provider body{.read_callback = supply};
    return nghttp2_submit_response(session, frame->hd.stream_id, &status, 1, &body);
  }

  static ssize_t supply(nghttp2_session* session, int32_t stream, uint8_t* buffer, size_t room,
                        uint32_t* flags, nghttp2_data_source* /*source*/, void* user) {
    std::string& body = of(user).body_;
    const size_t size = body.copy(reinterpret_cast<char*>(buffer), room);
    if (body.erase(0, size).empty()) {
      *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
      of(user).send_trailers(session, stream);
    }
    return static_cast<ssize_t>(size);
  }

  void send_trailers(nghttp2_session* session, int32_t stream) {
    const std::array values = {spoil_(kStatus, "0"), spoil_(kTrailer, "a%20message"),
                               spoil_(kTrailer, "KEY_DELETED"), spoil_(kTrailer, "0")};
    const std::array trailers = {field("grpc-status", values[0]), field("grpc-message", values[1]),
                                 field("pudica-reason", values[2]),
                                 field("pudica-retry-after-ms", values[3])};
    nghttp2_submit_trailer(session, stream, trailers.data(), trailers.size());
  }

  std::string key_info(std::string_view algorithm_in_hex, std::string_view key) {
    return spoil_(kKeyInfo, der(0x30, der(0x30, *from_hex(algorithm_in_hex)) +
                                          der(3, cat(std::string{0}, key))));
  }

  std::string rsa_key_info(const std::string& modulus) {
    return key_info("06092a864886f70d0101010500",
                    der(0x30, der(2, '\0' + spoil_(kKeyNumber, modulus)) +
                                  der(2, spoil_(kKeyNumber, {1, 0, 1}))));
  }

  std::string key_message(const std::string& name) {
    static const std::string modulus = number_of(Samples::get().rsa, "n");
    static const std::string point = point_of(Samples::get().ec);
    static const std::array chain = {to_der(i2d_X509, Samples::get().leaf.get()),
                                     to_der(i2d_X509, Samples::get().authority.get())};
    std::string message;
    protozero::pbf_writer key(message);
    for (const uint32_t number : {1, 2, 3, 9}) key.add_bytes(number, spoil_(kKeyField, name));
    key.add_enum(5, method_ == "DeleteKey" ? 3 : 1);
    key.add_bytes(7, spoil_(kKeyField, "\1\2\3"));
    key.add_enum(8, 1);
    key.add_bytes(17, spoil_(kKeyField, ""));
    if (name == "rsa") {
      key.add_bytes(6, rsa_key_info(modulus));
      for (const std::string& link : chain) key.add_bytes(10, spoil_(kCertificateDer, link));
    } else {
      key.add_bytes(6,
                    key_info("06072a8648ce3d020106082a8648ce3d030107", spoil_(kKeyNumber, point)));
      if (method_ == "UpdateKey") key.add_bytes(10, spoil_(kCertificateDer, chain[1]));
    }
    return spoil_(kKeyMessage, message);
  }

  std::string certificate_message() {
    static const std::string authority = to_der(i2d_X509, Samples::get().authority.get());
    std::string message;
    protozero::pbf_writer certificate(message);
    for (const uint32_t number : {1, 2, 4}) certificate.add_bytes(number, spoil_(kKeyField, "ca"));
    certificate.add_bytes(3, spoil_(kCertificateDer, authority));
    return spoil_(kKeyMessage, message);
  }

  std::string answer() {
    const bool is_rsa = request_.find("rsa") != std::string::npos;
    std::string message;
    protozero::pbf_writer fields(message);
    if (method_ == "Sign" || method_ == "RawRsa") {
      fields.add_bytes(1, spoil_(kPayload, std::string(is_rsa ? 128 : 64, 's')));
    } else if (method_ == "Decrypt") {
      fields.add_bytes(1, spoil_(kPayload, "plaintext"));
    } else if (method_ == "GetImportKey") {
      fields.add_bytes(1, rsa_key_info(std::string(384, '\xf1')));
      fields.add_bool(6, true);
    } else if (method_ == "SuggestKeyId") {
      fields.add_bytes(1, spoil_(kPayload, is_rsa ? "rsa" : "ec"));
    } else if (method_.find("Certificate") != std::string::npos) {
      fields.add_bytes(1, certificate_message());
    } else if (method_ == "ListKeys" && !request_.ends_with("more")) {
      fields.add_bytes(1, key_message("rsa"));
      fields.add_bytes(2, "more");
    } else {
      fields.add_bytes(1, key_message(is_rsa ? "rsa" : "ec"));
      if (method_ == "FindKeys") fields.add_bool(3, true);
    }
    return message;
  }

  Spoiler& spoil_;
  Owned<nghttp2_session, nghttp2_session_del> session_;
  std::string method_;
  std::string request_;
  std::string body_;
  std::string unread_;
  int writes_ = 0;
};

std::optional<ScriptedDaemon> scripted_daemon;

Error hung_up() {
  return {Category::kInternal, "HUNG_UP", "the scripted daemon has no more to say"};
}

}  // namespace

void start_daemon(Spoiler& spoil) { scripted_daemon.emplace(spoil); }

}  // namespace pudica::fuzz

namespace pudica::client {

Error unreachable(std::string message) {
  return {Category::kUnavailable, "UNREACHABLE", std::move(message)};
}

// One thread has one connection at a time.
Result<Stream> Stream::open(const Endpoint& /*endpoint*/, Credentials& /*credentials*/,
                            Clock::time_point /*deadline*/) {
  fuzz::scripted_daemon->accept();
  return Stream(Fd());
}

Result<> Stream::write(std::string_view bytes, Clock::time_point /*deadline*/) {
  if (!fuzz::scripted_daemon->receive(bytes)) return fuzz::hung_up();
  return {};
}

Result<size_t> Stream::read(std::span<char> buffer, Clock::time_point /*deadline*/) {
  const size_t size = fuzz::scripted_daemon->send(buffer);
  if (size == 0) return fuzz::hung_up();
  return size;
}

}  // namespace pudica::client
