// After a virtual machine's snapshot, OpenSSL gives the same random bytes again.
#include <openssl/rand.h>

#include <cstring>

#include "shared/envelope/envelope.h"
#include "shared/envelope/sealing.h"
#include "shared/key_types/table.h"
#include "unit/store/rig.h"

namespace pudica::store::test {
namespace {

// The newer interface cannot replace a generator that is in use.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
class StuckGenerator {
 public:
  StuckGenerator() { RAND_set_rand_method(&kMethod); }
  ~StuckGenerator() { RAND_set_rand_method(RAND_OpenSSL()); }

 private:
  static int fill(unsigned char* bytes, int size) {
    std::memset(bytes, 0x11, size);
    return 1;
  }
  static constexpr RAND_METHOD kMethod{.bytes = fill};
};
#pragma GCC diagnostic pop

TEST(RepeatedGenerator, TwoKeysShareNoKeystream) {
  const std::string recipient = decode_header(Epochs::get().first.encode())->import_public_key;
  const Pkey one = must(generate_key("p256"));
  const Pkey other = must(generate_key("p256"));
  const auto wrapped_z = [&](const Pkey& key) {
    return must(write_envelope(key.get(), recipient, nullptr))
        .substr(sizeof(pudica_envelope_header), PUDICA_KEM_SIZE);
  };
  const auto record_header = [](const Pkey& key) {
    return must(seal_record(must(to_record(key.get(), nullptr)), PUDICA_PURPOSE_SIGNING_KEY,
                            std::string(PUDICA_MASTER_KEY_SIZE, 'k'), 1, nullptr))
        .substr(0, sizeof(pudica_record_header));
  };
  EXPECT_NE(wrapped_z(one), wrapped_z(one));
  EXPECT_NE(record_header(one), record_header(one));

  const StuckGenerator stuck;
  ASSERT_EQ(wrapped_z(one), wrapped_z(one)) << "the generator does not repeat";
  EXPECT_NE(wrapped_z(one), wrapped_z(other));
  EXPECT_NE(record_header(one), record_header(other));
}

}  // namespace
}  // namespace pudica::store::test
