#include "api/sign_requests.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "api/translate.h"
#include "pudica/v1/operations.pb.h"
#include "shared/base/text.h"

namespace pudica::api {
namespace {

using google::protobuf::internal::WireFormatLite;

constexpr size_t kMaxBatch = 1024;
constexpr size_t kLongestVarint = 5;  // of a tag or a size, as protobuf's parser has it
constexpr size_t kLongestRememberedForm = 1024;

struct Field {
  [[nodiscard]] bool has_contents_of(int number) const {
    return tag == WireFormatLite::MakeTag(number, WireFormatLite::WIRETYPE_LENGTH_DELIMITED);
  }

  uint32_t tag = 0;
  std::string_view whole;
  std::string_view contents;  // Of bytes, a string or a message.
};

// False if the message is malformed, or once `visit` returns false.
template <typename Visit>
bool visit_fields(std::string_view message, const Visit& visit) {
  google::protobuf::io::CodedInputStream in(byte_data(message), static_cast<int>(message.size()));
  for (size_t start = 0; start < message.size();) {
    const uint32_t tag = in.ReadTag();
    const size_t after_tag = in.CurrentPosition();
    int size = 0;
    const bool has_size =
        WireFormatLite::GetTagWireType(tag) == WireFormatLite::WIRETYPE_LENGTH_DELIMITED &&
        WireFormatLite::GetTagFieldNumber(tag) != 0;
    if (has_size ? !in.ReadVarintSizeAsInt(&size) || !in.Skip(size)
                 : !WireFormatLite::SkipField(&in, tag)) {
      return false;
    }
    const size_t end = in.CurrentPosition();
    if (after_tag - start > kLongestVarint ||
        (has_size && end - size - after_tag > kLongestVarint)) {
      return false;
    }
    if (!visit(Field{tag, message.substr(start, end - start), message.substr(end - size, size)})) {
      return false;
    }
    start = end;
  }
  return true;
}

// All of a SignRequest but its input.
struct Form {
  explicit Form(const v1::SignRequest& parsed)
      : key(to_ref(parsed.key())), context(parsed.ed25519_context()) {
    if (!v1::Hash_IsValid(parsed.hash()) || !v1::Hash_IsValid(parsed.mgf1_hash()) ||
        !v1::Padding_IsValid(parsed.padding()) ||
        !v1::EcdsaEncoding_IsValid(parsed.ecdsa_encoding())) {
      return;
    }
    request = {.hash = static_cast<Hash>(parsed.hash()),
               .padding = static_cast<keys::Padding>(parsed.padding()),
               .mask_hash = static_cast<Hash>(parsed.mgf1_hash()),
               .encoding = static_cast<keys::EcdsaEncoding>(parsed.ecdsa_encoding()),
               .prehash = parsed.ed25519ph(),
               .context = context};
    if (parsed.has_pss_salt_length()) request->salt_size = parsed.pss_salt_length();
  }
  Form(const Form&) = delete;
  Form& operator=(const Form&) = delete;

  keys::KeyRef key;
  std::string context;
  std::optional<keys::SignRequest> request;  // None if it names something unknown.
};

// Null if the bytes are malformed.
std::shared_ptr<const Form> form_of(const std::string& bytes) {
  thread_local std::string last_bytes;
  thread_local std::shared_ptr<const Form> last;
  if (last && bytes == last_bytes) return last;
  v1::SignRequest parsed;
  if (!parsed.ParseFromString(bytes)) return nullptr;
  auto form = std::make_shared<const Form>(parsed);
  if (bytes.size() <= kLongestRememberedForm) {
    last_bytes = bytes;
    last = form;
  }
  return form;
}

keys::InputKind input_kind_of(const Field& field) {
  using enum keys::InputKind;
  if (field.has_contents_of(v1::SignRequest::kDigestFieldNumber)) return kDigest;
  if (field.has_contents_of(v1::SignRequest::kDataFieldNumber)) return kData;
  return field.has_contents_of(v1::SignRequest::kDigestInfoFieldNumber) ? kDigestInfo : kNone;
}

// Takes one SignRequest after another apart.
class SignReader {
 public:
  SignReader() { form_.reserve(128); }

  // A request may come in several parts, of which the later prevail. False if this is malformed.
  bool add(std::string_view part) {
    return visit_fields(part, [this](const Field& field) {
      if (const keys::InputKind kind = input_kind_of(field); kind != keys::InputKind::kNone) {
        kind_ = kind;
        input_ = field.contents;
      } else {
        form_ += field.whole;
      }
      return true;
    });
  }

  // Likewise.
  bool finish(policy::Use& use) {
    const std::shared_ptr<const Form> form = form_of(form_);
    if (!form) return false;
    use.key = {form, &form->key};  // It keeps the context too.
    if (form->request) {
      auto& request = use.request.emplace<keys::SignRequest>(*form->request);
      request.kind = kind_;
      request.input = input_;
    } else {
      use.request = unknown_value();
    }
    form_.clear();
    kind_ = keys::InputKind::kNone;
    input_ = {};
    return true;
  }

 private:
  std::string form_;
  keys::InputKind kind_ = keys::InputKind::kNone;
  std::string_view input_;
};

}  // namespace

Result<policy::Use> read_sign_request(std::string_view bytes) {
  PUDICA_TRY(check_field_count(bytes, v1::SignRequest::default_instance()));
  SignReader reader;
  policy::Use use;
  if (reader.add(bytes) && reader.finish(use)) return use;
  return malformed(v1::SignRequest::default_instance());
}

Result<std::vector<policy::Use>> read_batch_request(std::string_view bytes) {
  using Request = v1::SignBatchRequest;
  PUDICA_TRY(check_field_count(bytes, Request::default_instance()));
  size_t count = 0;
  const bool is_sound = visit_fields(bytes, [&count](const Field& field) {
    count += field.has_contents_of(Request::kRequestsFieldNumber) ? 1 : 0;
    return true;
  });
  if (is_sound && (count == 0 || count > kMaxBatch)) {
    return Error{Category::kInvalidArgument, "BAD_BATCH",
                 cat("a batch has 1 to ", kMaxBatch, " items; split a longer one")};
  }
  SignReader reader;
  std::vector<policy::Use> uses;
  uses.reserve(is_sound ? count : 0);
  const auto read_item = [&](const Field& field) {
    return !field.has_contents_of(Request::kRequestsFieldNumber) ||
           (reader.add(field.contents) && reader.finish(uses.emplace_back()));
  };
  if (is_sound && visit_fields(bytes, read_item)) return uses;
  return malformed(Request::default_instance());
}

Result<StreamedUse> read_stream_request(std::string_view bytes) {
  using Request = v1::SignStreamRequest;
  PUDICA_TRY(check_field_count(bytes, Request::default_instance()));
  SignReader reader;
  std::string others;
  const auto read_field = [&](const Field& field) {
    if (field.has_contents_of(Request::kRequestFieldNumber)) return reader.add(field.contents);
    others += field.whole;
    return true;
  };
  Request parsed;
  policy::Use use;
  if (visit_fields(bytes, read_field) && parsed.ParseFromString(others) && reader.finish(use)) {
    return StreamedUse{parsed.tag(), std::move(use)};
  }
  return malformed(parsed);
}

}  // namespace pudica::api
