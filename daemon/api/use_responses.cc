#include "api/use_responses.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <array>

#include "api/translate.h"
#include "pudica/v1/operations.pb.h"
#include "shared/base/text.h"

namespace pudica::api {
namespace {

using Wire = google::protobuf::internal::WireFormatLite;

// For an answer's key, and what frames it and the protection.
constexpr size_t kRoomBesideOutput = 128;

template <typename Response>
constexpr std::array<int, 3> kFieldsAfterOutput{
    Response::kKeyIdFieldNumber, Response::kKeyUidFieldNumber, Response::kProtectionFieldNumber};

static_assert(kFieldsAfterOutput<v1::SignResponse> == kFieldsAfterOutput<v1::DecryptResponse> &&
              kFieldsAfterOutput<v1::SignResponse> == kFieldsAfterOutput<v1::RawRsaResponse> &&
              int{v1::SignResponse::kSignatureFieldNumber} ==
                  v1::DecryptResponse::kPlaintextFieldNumber &&
              int{v1::SignResponse::kSignatureFieldNumber} ==
                  v1::RawRsaResponse::kOutputFieldNumber);

void append_heading(std::string& message, int field, Wire::WireType type, uint64_t number) {
  std::array<uint8_t, 16> heading{};
  const uint8_t* end =
      Wire::WriteUInt64NoTagToArray(number, Wire::WriteTagToArray(field, type, heading.data()));
  message += as_view(heading.data(), end - heading.data());
}

// Bytes, a string or a message.
void append_field(std::string& message, int field, std::string_view value) {
  append_heading(message, field, Wire::WIRETYPE_LENGTH_DELIMITED, value.size());
  message += value;
}

void append_protection(std::string& message, int field, const Protection& protection) {
  thread_local std::optional<Protection> last;
  thread_local std::string bytes;
  if (std::exchange(last, protection) != protection) {
    v1::Protection described;
    describe(protection, described);
    bytes = described.SerializeAsString();
  }
  append_field(message, field, bytes);
}

// `result` is only room, for a whole batch to share.
void append_result(std::string& message, int field, const policy::Answer& answer,
                   std::string& result) {
  using v1::SignResult;
  result.clear();
  if (answer.output.ok()) {
    result.reserve(answer.output->size() + kRoomBesideOutput);
    append_field(result, SignResult::kSignatureFieldNumber, *answer.output);
    append_field(result, SignResult::kKeyIdFieldNumber, answer.key->id);
    append_field(result, SignResult::kKeyUidFieldNumber, answer.key->uid);
  } else {
    const Error& error = answer.output.error();
    v1::ItemError item;
    item.set_code(static_cast<int>(error.category));
    item.set_reason(error.reason);
    item.set_message(printable(error.message));
    item.set_retry_after_ms(error.retry_after.count());
    append_field(result, SignResult::kErrorFieldNumber, item.SerializeAsString());
  }
  append_field(message, field, result);
}

size_t room_for(const policy::Answer& answer) {
  return (answer.output.ok() ? answer.output->size() : 0) + kRoomBesideOutput;
}

}  // namespace

Result<std::string> single_response(const policy::Answer& answer, const Protection& protection) {
  using Response = v1::SignResponse;
  if (!answer.output.ok()) return answer.output.error();
  std::string message;
  message.reserve(room_for(answer));
  if (!answer.output->empty())
    append_field(message, Response::kSignatureFieldNumber, *answer.output);
  append_field(message, Response::kKeyIdFieldNumber, answer.key->id);
  append_field(message, Response::kKeyUidFieldNumber, answer.key->uid);
  append_protection(message, Response::kProtectionFieldNumber, protection);
  return message;
}

std::string batch_response(std::span<const policy::Answer> answers, const Protection& protection) {
  using Response = v1::SignBatchResponse;
  std::string message;
  message.reserve(answers.size() * room_for(answers.front()));
  std::string result;
  for (const policy::Answer& answer : answers) {
    append_result(message, Response::kResultsFieldNumber, answer, result);
  }
  append_protection(message, Response::kProtectionFieldNumber, protection);
  return message;
}

std::string stream_response(uint64_t tag, const policy::Answer& answer,
                            const Protection& protection) {
  using Response = v1::SignStreamResponse;
  std::string message;
  message.reserve(room_for(answer));
  std::string result;
  if (tag != 0) append_heading(message, Response::kTagFieldNumber, Wire::WIRETYPE_VARINT, tag);
  append_result(message, Response::kResultFieldNumber, answer, result);
  append_protection(message, Response::kProtectionFieldNumber, protection);
  return message;
}

}  // namespace pudica::api
