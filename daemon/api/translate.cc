#include "api/translate.h"

#include "common/text.h"

namespace pudica::api {

Result<> parse(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return {};
  return Error{Category::kInvalidArgument, "BAD_MESSAGE",
               cat("the request is no valid ", message.GetTypeName())};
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
