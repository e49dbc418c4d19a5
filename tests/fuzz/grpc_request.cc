// An input is a method's number and a request to it, from the daemon's owner.
#include <google/protobuf/text_format.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/support/sync_stream.h>
#include <openssl/rsa.h>

#include "pudica/v1/operations.pb.h"
#include "pudica/v1/pudica.pb.h"
#include "samples.h"
#include "shared/base/openssl.h"
#include "whole_daemon.h"

namespace pudica::fuzz {
namespace {

namespace protobuf = google::protobuf;

const protobuf::ServiceDescriptor& pudica_service() {
  return *protobuf::DescriptorPool::generated_pool()->FindServiceByName("pudica.v1.Pudica");
}

std::unique_ptr<protobuf::Message> new_message(const protobuf::Descriptor* type) {
  return std::unique_ptr<protobuf::Message>(
      protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
}

grpc::Channel* channel_to(const WholeDaemon& daemon) {
  static std::shared_ptr<grpc::Channel> channel;
  static size_t starts = 0;
  if (std::exchange(starts, daemon.starts()) != daemon.starts()) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    channel = grpc::CreateCustomChannel("unix:" + daemon.socket(),
                                        grpc::InsecureChannelCredentials(), arguments);
  }
  return channel.get();
}

// Returns the last response, or null if the call failed. On the wire, a call of any kind may be one
// request and a stream of responses.
std::unique_ptr<protobuf::Message> call_method(const WholeDaemon& daemon, Input input) {
  const auto& method = *pudica_service().method(input.next() % pudica_service().method_count());
  const std::string path = cat("/", pudica_service().full_name(), "/", method.name());
  const grpc::Slice request{std::string(input.rest())};
  grpc::ClientContext context;
  const std::unique_ptr<grpc::ClientReader<grpc::ByteBuffer>> reader(
      grpc::internal::ClientReaderFactory<grpc::ByteBuffer>::Create(
          channel_to(daemon), {path.c_str(), grpc::internal::RpcMethod::SERVER_STREAMING}, &context,
          grpc::ByteBuffer(&request, 1)));

  std::unique_ptr<protobuf::Message> response = new_message(method.output_type());
  for (grpc::ByteBuffer buffer; reader->Read(&buffer);) {
    grpc::Slice bytes;
    require(buffer.DumpToSingleSlice(&bytes).ok() &&
                response->ParseFromArray(bytes.begin(), static_cast<int>(bytes.size())),
            "a response can be read");
  }
  const grpc::Status status = reader->Finish();
  require(is_printable(status.error_message()), "an error is one printable line");
  for (const grpc::StatusCode code : {grpc::UNKNOWN, grpc::INTERNAL, grpc::DATA_LOSS}) {
    require(status.error_code() != code,
            cat("no request is the daemon's fault: ", status.error_message()));
  }
  return status.ok() ? std::move(response) : nullptr;
}

std::string request_to(const std::string& name, const std::string& text) {
  const auto& method = *pudica_service().FindMethodByName(name);
  const std::unique_ptr<protobuf::Message> request = new_message(method.input_type());
  require(protobuf::TextFormat::ParseFromString(text, request.get()), text);
  return static_cast<char>(method.index()) + request->SerializeAsString();
}

bool run_grpc_request(Input input) {
  const WholeDaemon& daemon = WholeDaemon::get();
  const Disk before = disk();
  if (!call_method(daemon, input)) {
    require(disk() == before, "a refused request changes nothing");
    return false;
  }
  if (disk() == before) return true;
  const auto listed = call_method(daemon, Input(request_to("ListKeys", "")));
  require(listed != nullptr, "the keys can still be listed");
  for (const v1::Key& key : static_cast<const v1::ListKeysResponse&>(*listed).keys()) {
    require(key.state() != v1::KEY_STATE_DAMAGED, "what is stored can be read");
    require(is_printable(key.id()) && is_printable(key.label()), "a key's names are printable");
  }
  return true;
}

// For protobuf's text format.
std::string escaped_bytes(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += "\\x" + to_hex({&byte, 1});
  return text;
}

std::string oaep_ciphertext_for(const v1::Key& key) {
  const uint8_t* der = byte_data(key.public_key());
  const Pkey public_key(d2i_PUBKEY(nullptr, &der, std::ssize(key.public_key())));
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(EVP_PKEY_CTX_new(public_key.get(), nullptr));
  size_t size = EVP_PKEY_get_size(public_key.get());
  std::string bytes(size, '\0');
  require(EVP_PKEY_encrypt_init(context.get()) == 1 &&
              EVP_PKEY_CTX_set_rsa_padding(context.get(), RSA_PKCS1_OAEP_PADDING) == 1 &&
              EVP_PKEY_encrypt(context.get(), writable_data(bytes), &size, byte_data("m"), 1) == 1,
          "OpenSSL encrypts");
  return escaped_bytes(bytes);
}

Seeds grpc_request_seeds() {
  WholeDaemon& daemon = WholeDaemon::get();
  const std::string rsa = "key { id: 'rsa' } ";
  const std::string ec = "key { label: 'imported' } ";
  // Under a daily cap, even a use that fails is reserved in the store.
  const auto updated = call_method(
      daemon,
      Input(request_to("UpdateKey",
                       rsa + "daily: 0 rate: 0 allowed_operations { operations: [1, 2, 3] }")));
  const auto deleted = call_method(daemon, Input(request_to("DeleteKey", "key { id: 'p384' }")));
  require(updated && deleted, "the fixture's keys can be changed");
  daemon.keep_store();

  const std::string ciphertext =
      oaep_ciphertext_for(static_cast<const v1::KeyResponse&>(*updated).key());
  const std::string digest = cat("hash: 3 digest: '", std::string(32, 'd'), "' ");
  // One flipped bit makes a control character of a digit.
  const std::string label = cat("label: '", std::string(120, '7'), "' ");
  return {
      request_to("Sign", ec + "data: 'text' ecdsa_encoding: 2"),
      request_to("Sign", rsa + digest + "padding: 2 pss_salt_length: 20 mgf1_hash: 4"),
      request_to("Sign", cat(rsa, R"(digest_info: '\x30\x21\x30\x09\x06\x05\x2b\x0e\x03\x02\x1a)",
                             R"(\x05\x00\x04\x14)", std::string(20, 's'), "'")),
      request_to("SignBatch", cat("requests { ", ec, digest, "} requests { key { id: 'no' } }")),
      request_to("SignStream", cat("tag: 7 request { ", ec, digest, "}")),
      request_to("Decrypt", cat(rsa, "hash: 1 ciphertext: '", ciphertext, "'")),
      request_to("RawRsa", cat(rsa, "input: '", ciphertext, "'")),
      request_to("GetPublicKey", rsa),
      request_to("FindKeys", "pkcs11_id: 'id'"),
      request_to("ListKeys", "page_size: 2"),
      request_to("CreateKey",
                 "id: 'new' type: 'p256' request_id: 'r' settings { label: 'the new key' "
                 "pkcs11_id: 'id' allowed_operations: 1 limits { rate: 5 burst: 9 daily: 99 } }"),
      request_to("UpdateKey", rsa + label),
      request_to("UpdateKey", ec + label),
      request_to("CreateKey", cat("id: 'k' type: 'ed25519' settings { ", label, "}")),
      request_to("UpdateKey", ec + "label: 'rsa' move_label: true rate: 2 certificate_chain {}"),
      request_to("UpdateKey", ec + "pkcs11_label: 'rsa' public_key_names { label: 'a' id: 'b' }"),
      request_to("FindKeys", "pkcs11_label: 'rsa'"),
      request_to("SuggestKeyId", "wish: 'a wish'"),
      request_to("CreateCertificate",
                 cat("certificate { id: 'ca' pkcs11_label: 'a CA' der: '",
                     escaped_bytes(to_der(i2d_X509, Samples::get().authority.get())), "' }")),
      request_to("ListCertificates", "page_token: 'a!b'"),
      request_to("DisableKey", ec),
      request_to("DeleteKey", ec + "now: true"),
      request_to("RestoreKey", "key { id: 'p384' }"),
      request_to("ListApprovals", "all: true"),
      request_to("GetStatus", ""),
  };
}

}  // namespace

Target grpc_request_target() { return {grpc_request_seeds, run_grpc_request}; }

}  // namespace pudica::fuzz
