// Requests and responses that the daemon takes apart or puts together itself, beside protobuf's.
#include <google/protobuf/stubs/logging.h>
#include <gtest/gtest.h>

#include <random>

#include "api/sign_requests.h"
#include "api/translate.h"
#include "api/use_responses.h"
#include "pudica/v1/operations.pb.h"
#include "shared/base/text.h"

namespace pudica::api {
namespace {

class Wire : public testing::Test {
 protected:
  size_t below(size_t bound) { return random_() % bound; }

  std::string some_bytes() {
    std::string bytes(below(4) == 0 ? below(200) : below(3), '\0');
    for (char& byte : bytes) byte = static_cast<char>(random_());
    return bytes;
  }

  // Mostly like the one before, but for its input.
  v1::SignRequest some_request() {
    switch (below(16)) {
      case 0:
        last_.mutable_key()->set_id(std::string(below(3), 'k'));
        break;
      case 1:
        last_.mutable_key()->set_label("é");
        break;
      case 2:
        last_.mutable_key()->set_uid(std::string(below(2) * 2000, 'u'));
        break;
      case 3:
        last_.set_hash(static_cast<v1::Hash>(below(8)));
        last_.set_mgf1_hash(static_cast<v1::Hash>(below(3)));
        break;
      case 4:
        last_.set_padding(static_cast<v1::Padding>(below(3)));
        last_.set_ecdsa_encoding(static_cast<v1::EcdsaEncoding>(below(3)));
        break;
      case 5:
        last_.set_pss_salt_length(below(2));
        break;
      case 6:
        last_.set_ed25519ph(below(2) == 0);
        last_.set_ed25519_context(some_bytes());
        break;
      case 7:
        last_.Clear();
        break;
      default:
        break;
    }
    v1::SignRequest request = last_;
    const size_t kind = below(4);
    if (kind == 0) request.set_data(some_bytes());
    if (kind == 1) request.set_digest(some_bytes());
    if (kind == 2) request.set_digest_info(some_bytes());
    return request;
  }

  // Perhaps followed by another of its kind, and perhaps damaged.
  template <typename Make>
  std::string some_wire(const Make& make) {
    std::string bytes = make().SerializeAsString();
    if (below(4) == 0) bytes += make().SerializeAsString();
    const size_t place = below(bytes.size() + 1);
    const size_t damage = below(8);
    if (damage == 0) bytes.resize(place);
    if (damage == 1) bytes.insert(place, 1, static_cast<char>(below(128)));
    if (damage == 2 && place < bytes.size()) bytes[place] = static_cast<char>(random_());
    return bytes;
  }

  // Whether protobuf takes the bytes. The daemon must agree.
  template <typename Read>
  bool is_taken(const std::string& bytes, google::protobuf::Message& parsed, const Read& read) {
    const bool taken = parsed.ParseFromString(bytes);
    ++(taken ? taken_ : refused_);
    EXPECT_EQ(read.ok() || read.error().reason != "BAD_MESSAGE", taken) << to_hex(bytes);
    return taken && read.ok();
  }

  void expect_both_verdicts() const { EXPECT_GT(std::min(taken_, refused_), kRounds / 20); }

  static constexpr int kRounds = 20'000;

 private:
  std::mt19937 random_{1};
  v1::SignRequest last_;
  int taken_ = 0;
  int refused_ = 0;
  google::protobuf::LogSilencer quiet_;
};

void expect_same(const policy::Use& use, const v1::SignRequest& parsed) {
  EXPECT_TRUE(*use.key == to_ref(parsed.key()));
  const bool is_known = v1::Hash_IsValid(parsed.hash()) && v1::Hash_IsValid(parsed.mgf1_hash()) &&
                        v1::Padding_IsValid(parsed.padding()) &&
                        v1::EcdsaEncoding_IsValid(parsed.ecdsa_encoding());
  const auto* request = std::get_if<keys::SignRequest>(&use.request);
  ASSERT_EQ(request != nullptr, is_known);
  if (!is_known) return;
  EXPECT_EQ(request->kind == keys::InputKind::kData, parsed.has_data());
  EXPECT_EQ(request->kind == keys::InputKind::kDigest, parsed.has_digest());
  EXPECT_EQ(request->kind == keys::InputKind::kDigestInfo, parsed.has_digest_info());
  EXPECT_EQ(request->input, parsed.data() + parsed.digest() + parsed.digest_info());
  EXPECT_EQ(static_cast<int>(request->hash), parsed.hash());
  EXPECT_EQ(static_cast<int>(request->mask_hash), parsed.mgf1_hash());
  EXPECT_EQ(static_cast<int>(request->padding), parsed.padding());
  EXPECT_EQ(static_cast<int>(request->encoding), parsed.ecdsa_encoding());
  EXPECT_EQ(request->salt_size.has_value(), parsed.has_pss_salt_length());
  EXPECT_EQ(request->salt_size.value_or(0), parsed.pss_salt_length());
  EXPECT_EQ(request->prehash, parsed.ed25519ph());
  EXPECT_EQ(request->context, parsed.ed25519_context());
}

TEST_F(Wire, ARequestMeansWhatProtobufSays) {
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    const std::string bytes = some_wire([this] { return some_request(); });
    const Result<policy::Use> read = read_sign_request(bytes);
    if (v1::SignRequest parsed; is_taken(bytes, parsed, read)) expect_same(*read, parsed);
  }
  expect_both_verdicts();
}

TEST_F(Wire, ATagOrASizeMayBePaddedAsFarAsProtobufAllows) {
  for (size_t padding = 0; padding < 10; ++padding) {
    const std::string zeros = std::string(padding, '\x80') + '\0';
    for (const std::string& bytes : {cat("\x9a", zeros, "\1d"), cat("\x1a\x81", zeros, "d")}) {
      v1::SignRequest parsed;
      EXPECT_EQ(is_taken(bytes, parsed, read_sign_request(bytes)), padding < 4);
    }
  }
}

TEST_F(Wire, ABatchMeansWhatProtobufSays) {
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    const std::string bytes = some_wire([this] {
      v1::SignBatchRequest batch;
      for (size_t left = 1 + below(4); left > 0; --left) *batch.add_requests() = some_request();
      return batch;
    });
    const Result<std::vector<policy::Use>> read = read_batch_request(bytes);
    v1::SignBatchRequest parsed;
    if (!is_taken(bytes, parsed, read)) {
      EXPECT_TRUE(!parsed.ParseFromString(bytes) || parsed.requests().empty());
      continue;
    }
    ASSERT_EQ(std::ssize(*read), parsed.requests_size());
    for (int i = 0; i < parsed.requests_size(); ++i) expect_same((*read)[i], parsed.requests(i));
  }
  expect_both_verdicts();
}

TEST_F(Wire, AStreamsMessageMeansWhatProtobufSays) {
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    const std::string bytes = some_wire([this] {
      v1::SignStreamRequest message;
      message.set_tag(below(3) == 0 ? 0 : UINT64_MAX >> below(64));
      if (below(8) != 0) *message.mutable_request() = some_request();
      return message;
    });
    const Result<StreamedUse> read = read_stream_request(bytes);
    if (v1::SignStreamRequest parsed; is_taken(bytes, parsed, read)) {
      EXPECT_EQ(read->tag, parsed.tag());
      expect_same(read->use, parsed.request());
    }
  }
  expect_both_verdicts();
}

TEST_F(Wire, ResponsesAreTheBytesThatProtobufWrites) {
  const auto key = std::make_shared<const keys::Key>(keys::Key{.id = "web", .uid = "0123"});
  const Protection protection{.registers_only = true};
  for (const size_t size : {0, 1, 127, 128, 20'000}) {
    const std::string output(size, '\xff');
    const std::array<policy::Answer, 2> answers{
        {{output, key}, {Error{Category::kNotFound, "WHY", "a\nb", std::chrono::seconds(1)}}}};

    v1::DecryptResponse single;
    single.set_plaintext(output);
    single.set_key_id(key->id);
    single.set_key_uid(key->uid);
    describe(protection, *single.mutable_protection());
    EXPECT_EQ(*single_response(answers[0], protection), single.SerializeAsString());
    EXPECT_EQ(single_response(answers[1], protection).error().reason, "WHY");

    v1::SignBatchResponse batch;
    v1::SignResult& success = *batch.add_results();
    success.set_signature(output);
    success.set_key_id(key->id);
    success.set_key_uid(key->uid);
    v1::ItemError& failure = *batch.add_results()->mutable_error();
    failure.set_code(5);
    failure.set_reason("WHY");
    failure.set_message("a\\x0ab");
    failure.set_retry_after_ms(1000);
    *batch.mutable_protection() = single.protection();
    EXPECT_EQ(batch_response(answers, protection), batch.SerializeAsString());

    v1::SignStreamResponse streamed;
    streamed.set_tag(size << 48);
    *streamed.mutable_result() = success;
    *streamed.mutable_protection() = single.protection();
    EXPECT_EQ(stream_response(size << 48, answers[0], protection), streamed.SerializeAsString());
  }
}

}  // namespace
}  // namespace pudica::api
