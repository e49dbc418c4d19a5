#include "api/translate.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "shared/base/text.h"

namespace pudica::api {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

// Twice what the largest batch needs.
constexpr int kMaxFields = 32768;

// Counts fields at every depth, until there are too many. False if the bytes are malformed.
// NOLINTNEXTLINE(misc-no-recursion): no message of the API contains itself
bool count_fields(CodedInputStream& in, const Descriptor& type, int& count) {
  for (uint32_t tag = 0; count <= kMaxFields && (tag = in.ReadTag()) != 0; ++count) {
    const WireFormatLite::WireType form = WireFormatLite::GetTagWireType(tag);
    if (form == WireFormatLite::WIRETYPE_START_GROUP) return false;  // proto3 has none.
    const auto* field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    const Descriptor* inner = field != nullptr ? field->message_type() : nullptr;
    if (inner != nullptr && form == WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      const CodedInputStream::Limit outer = in.ReadLengthAndPushLimit();
      if (!count_fields(in, *inner, count)) return false;
      in.PopLimit(outer);
    } else if (!WireFormatLite::SkipField(&in, tag)) {
      return false;
    }
  }
  return true;
}

}  // namespace

Result<> parse(std::string_view bytes, google::protobuf::Message& message) {
  PUDICA_TRY(check_field_count(bytes, message));
  if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return {};
  return malformed(message);
}

// Two bytes on the wire can become a whole object in memory.
Result<> check_field_count(std::string_view bytes, const google::protobuf::Message& like) {
  const int size = static_cast<int>(bytes.size());
  if (size <= 2 * kMaxFields) return {};
  CodedInputStream in(byte_data(bytes), size);
  int count = 0;
  const bool counted = count_fields(in, *like.GetDescriptor(), count);
  if (count > kMaxFields) {
    return Error{Category::kInvalidArgument, "TOO_LARGE",
                 cat("a request may have ", kMaxFields, " fields in all; split this one")};
  }
  return counted ? Result<>() : malformed(like);
}

Error malformed(const google::protobuf::Message& like) {
  return {Category::kInvalidArgument, "BAD_MESSAGE",
          cat("the request is no valid ", like.GetTypeName())};
}

Error unknown_value() {
  return {Category::kInvalidArgument, "BAD_PARAMETERS",
          "the request names a hash, padding or encoding that this daemon does not know"};
}

keys::KeyRef to_ref(const v1::KeyRef& ref) {
  return {ref.has_label() ? ref.label() : ref.id(), ref.has_label(), ref.uid()};
}

void describe(const Protection& protection, v1::Protection& out) {
  out.set_master_key(protection.master_key == MasterKeyHome::kDebugRegisters
                         ? v1::MASTER_KEY_HOME_DEBUG_REGISTERS
                         : v1::MASTER_KEY_HOME_USER_REGISTERS);
  out.set_registers_only(protection.registers_only);
  out.set_transactional(protection.transactional);
  out.set_virtualized(protection.virtualized);
}

}  // namespace pudica::api
