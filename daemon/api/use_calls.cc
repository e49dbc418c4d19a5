// Sign, SignBatch, SignStream, Decrypt and RawRsa.
#include "api/translate.h"
#include "pudica/v1/operations.pb.h"
#include "shared/base/text.h"

namespace pudica::api {
namespace {

using policy::Answer;
using policy::Use;
using Answers = Result<std::vector<Answer>>;

constexpr int kMaxBatch = 1024;

Error unknown_value() {
  return {Category::kInvalidArgument, "BAD_PARAMETERS",
          "the request names a hash, padding or encoding that this daemon does not know"};
}

Use to_use(const v1::SignRequest& request) {
  if (!v1::Hash_IsValid(request.hash()) || !v1::Hash_IsValid(request.mgf1_hash()) ||
      !v1::Padding_IsValid(request.padding()) ||
      !v1::EcdsaEncoding_IsValid(request.ecdsa_encoding())) {
    return {to_ref(request.key()), unknown_value()};
  }
  keys::SignRequest sign{.hash = static_cast<Hash>(request.hash()),
                         .padding = static_cast<keys::Padding>(request.padding()),
                         .mask_hash = static_cast<Hash>(request.mgf1_hash()),
                         .encoding = static_cast<keys::EcdsaEncoding>(request.ecdsa_encoding()),
                         .prehash = request.ed25519ph(),
                         .context = request.ed25519_context()};
  if (request.has_pss_salt_length()) sign.salt_size = request.pss_salt_length();
  if (request.has_data()) {
    sign.kind = keys::InputKind::kData;
    sign.input = request.data();
  } else if (request.has_digest()) {
    sign.kind = keys::InputKind::kDigest;
    sign.input = request.digest();
  } else if (request.has_digest_info()) {
    sign.kind = keys::InputKind::kDigestInfo;
    sign.input = request.digest_info();
  }
  return {to_ref(request.key()), sign};
}

Use to_use(const v1::DecryptRequest& request) {
  if (!v1::Hash_IsValid(request.hash()) || !v1::Hash_IsValid(request.mgf1_hash())) {
    return {to_ref(request.key()), unknown_value()};
  }
  return {to_ref(request.key()),
          keys::DecryptRequest{request.ciphertext(), static_cast<Hash>(request.hash()),
                               static_cast<Hash>(request.mgf1_hash()), request.oaep_label()}};
}

Use to_use(const v1::RawRsaRequest& request) {
  return {to_ref(request.key()), keys::RawRequest{request.input()}};
}

template <typename Response>
void name_key(const Answer& answer, Response& out) {
  out.set_key_id(answer.key->id);
  out.set_key_uid(answer.key->uid);
}

void describe_item(const Answer& answer, v1::SignResult& out) {
  if (answer.output.ok()) {
    out.set_signature(*answer.output);
    name_key(answer, out);
    return;
  }
  const Error& error = answer.output.error();
  v1::ItemError& item = *out.mutable_error();
  item.set_code(static_cast<int>(error.category));
  item.set_reason(error.reason);
  item.set_message(printable(error.message));
  item.set_retry_after_ms(error.retry_after.count());
}

template <typename Response>
std::string finish(Response& response, const Protection& protection) {
  describe(protection, *response.mutable_protection());
  return response.SerializeAsString();
}

template <typename Request, typename Response, std::string* (Response::*Output)()>
Result<UseCall> read_single(const Protection& protection, std::string_view bytes) {
  const auto request = std::make_shared<Request>();
  PUDICA_TRY(parse(bytes, *request));
  const auto answer = [protection](Answers answers) -> Result<std::string> {
    if (!answers.ok()) return answers.error();
    Answer& only = answers->front();
    Response response;
    *(response.*Output)() = PUDICA_TRY(std::move(only.output));
    name_key(only, response);
    return finish(response, protection);
  };
  return UseCall{request, {to_use(*request)}, answer};
}

// One block has room for an ordinary batch.
google::protobuf::ArenaOptions arena_for(std::string_view request) {
  google::protobuf::ArenaOptions options;
  options.max_block_size = size_t{64} << 10;
  options.start_block_size = std::min(1024 + 4 * request.size(), options.max_block_size);
  return options;
}

Result<UseCall> read_batch(const Protection& protection, std::string_view bytes) {
  const auto arena = std::make_shared<google::protobuf::Arena>(arena_for(bytes));
  auto* request = google::protobuf::Arena::CreateMessage<v1::SignBatchRequest>(arena.get());
  PUDICA_TRY(parse(bytes, *request));
  if (request->requests().empty() || request->requests_size() > kMaxBatch) {
    return Error{Category::kInvalidArgument, "BAD_BATCH",
                 cat("a batch has 1 to ", kMaxBatch, " items; split a longer one")};
  }
  UseCall call{arena};
  call.uses.reserve(request->requests_size());
  for (const v1::SignRequest& item : request->requests()) call.uses.push_back(to_use(item));
  call.answer = [protection](Answers answers) -> Result<std::string> {
    if (!answers.ok()) return answers.error();
    // Messages that follow each other are read as one, so one result's memory serves for all.
    v1::SignBatchResponse part;
    v1::SignResult& result = *part.add_results();
    std::string encoded;
    for (const Answer& answer : *answers) {
      if (!answer.output.ok()) result.Clear();
      describe_item(answer, result);
      if (encoded.empty()) encoded.reserve((answers->size() + 1) * (part.ByteSizeLong() + 2));
      part.AppendToString(&encoded);
    }
    part.Clear();
    encoded += finish(part, protection);
    return encoded;
  };
  return call;
}

Result<UseCall> read_stream_message(const Protection& protection, std::string_view bytes) {
  const auto request = std::make_shared<v1::SignStreamRequest>();
  PUDICA_TRY(parse(bytes, *request));
  const auto answer = [protection, tag = request->tag()](Answers answers) -> Result<std::string> {
    v1::SignStreamResponse response;
    response.set_tag(tag);
    describe_item(answers.ok() ? answers->front() : Answer{answers.error()},
                  *response.mutable_result());
    return finish(response, protection);
  };
  return UseCall{request, {to_use(request->request())}, answer};
}

}  // namespace

std::vector<Method> use_methods() {
  using policy::kUse;
  using v1::DecryptResponse;
  using v1::RawRsaResponse;
  using v1::SignResponse;
  return {
      {"Sign", kUse, read_single<v1::SignRequest, SignResponse, &SignResponse::mutable_signature>},
      {"SignBatch", kUse, read_batch},
      {"SignStream", kUse, read_stream_message},
      {"Decrypt", kUse,
       read_single<v1::DecryptRequest, DecryptResponse, &DecryptResponse::mutable_plaintext>},
      {"RawRsa", kUse,
       read_single<v1::RawRsaRequest, RawRsaResponse, &RawRsaResponse::mutable_output>},
  };
}

}  // namespace pudica::api
