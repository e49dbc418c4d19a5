// Sign, SignBatch, SignStream, Decrypt and RawRsa.
#include "api/sign_requests.h"
#include "api/translate.h"
#include "api/use_responses.h"
#include "pudica/v1/operations.pb.h"

namespace pudica::api {
namespace {

using Answers = Result<std::vector<policy::Answer>>;

keys::Request request_in(const v1::DecryptRequest& request) {
  if (!v1::Hash_IsValid(request.hash()) || !v1::Hash_IsValid(request.mgf1_hash())) {
    return unknown_value();
  }
  return keys::DecryptRequest{request.ciphertext(), static_cast<Hash>(request.hash()),
                              static_cast<Hash>(request.mgf1_hash()), request.oaep_label()};
}

keys::Request request_in(const v1::RawRsaRequest& request) {
  return keys::RawRequest{request.input()};
}

UseCall call_for(policy::Use use, const Protection& protection) {
  UseCall call;
  call.uses.push_back(std::move(use));
  call.answer = [protection](const Answers& answers) {
    return answers.ok() ? single_response(answers->front(), protection) : answers.error();
  };
  return call;
}

template <typename Request>
Result<UseCall> read_single(const Protection& protection, std::string_view bytes) {
  const auto read = std::make_shared<std::pair<Request, keys::KeyRef>>();
  auto& [request, key] = *read;
  PUDICA_TRY(parse(bytes, request));
  key = to_ref(request.key());
  return call_for({{read, &key}, request_in(request)}, protection);
}

Result<UseCall> read_sign(const Protection& protection, std::string_view bytes) {
  return call_for(PUDICA_TRY(read_sign_request(bytes)), protection);
}

Result<UseCall> read_batch(const Protection& protection, std::string_view bytes) {
  const auto answer = [protection](const Answers& answers) -> Result<std::string> {
    if (!answers.ok()) return answers.error();
    return batch_response(*answers, protection);
  };
  return UseCall{PUDICA_TRY(read_batch_request(bytes)), answer};
}

Result<UseCall> read_stream_message(const Protection& protection, std::string_view bytes) {
  const StreamedUse read = PUDICA_TRY(read_stream_request(bytes));
  const auto answer = [protection, tag = read.tag](const Answers& answers) {
    if (!answers.ok()) return stream_response(tag, {answers.error()}, protection);
    return stream_response(tag, answers->front(), protection);
  };
  return UseCall{{read.use}, answer};
}

}  // namespace

std::vector<Method> use_methods() {
  using policy::kUse;
  return {
      {"Sign", kUse, read_sign},
      {"SignBatch", kUse, read_batch},
      {"SignStream", kUse, read_stream_message},
      {"Decrypt", kUse, read_single<v1::DecryptRequest>},
      {"RawRsa", kUse, read_single<v1::RawRsaRequest>},
  };
}

}  // namespace pudica::api
