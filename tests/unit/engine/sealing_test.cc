#include <vector>

#include "engine/machine/core.h"
#include "fixture.h"

using reference::Bytes;
using reference::Key;
using reference::MasterKey;

namespace {

std::vector<Key> one_key_of_each_shape() {
  return {rsa_key(2048).plain(), rsa_key(3072).plain(), rsa_key(4096).plain(),
          kCurves[0].plain(77),  kCurves[1].plain(78),  kCurves[2].plain(79),
          kCurves[3].plain(80),  kCurves[4].plain(81)};
}

Bytes store_mac(const MasterKey& master, const Bytes& message) {
  return reference::cmac(reference::derive(master.key, "storage", Bytes(16, 0)).substr(32),
                         message);
}

Bytes flipped(Bytes bytes, size_t at) {
  bytes[at] ^= 0x10;
  return bytes;
}

}  // namespace

class Sealing : public EachEngine {};
FOR_EACH_ENGINE(Sealing);

TEST_P(Sealing, PassesItsSelfTest) { EXPECT_STREQ(pudica_self_test(rig->core()), nullptr); }

TEST_P(Sealing, TheSelfTestNamesWhatFailed) {
  rig->before_step = [&] {
    if (rig->core()->program.recipe.operation == PUDICA_ECDSA) rig->core()->numbers.operand[0] = 1;
    return true;
  };
  EXPECT_STREQ(pudica_self_test(rig->core()), "P-256 signature");
}

TEST_P(Sealing, RefusesARecordWithAnyByteChanged) {
  const Bytes record = rig->seal(kCurves[0].plain(5));
  for (size_t at = 0; at < record.size(); at++) {
    const bool in_epoch = at >= 12 && at < 16;
    EXPECT_EQ(rig->run(PUDICA_ECDSA, flipped(record, at), Bytes(32, 1)),
              fails(in_epoch ? PUDICA_WRONG_EPOCH : PUDICA_BAD_KEY));
  }
  for (const Bytes& wrong : {Bytes(), record.substr(0, 31), record.substr(0, 128), record + '\0'})
    EXPECT_EQ(rig->run(PUDICA_ECDSA, wrong, Bytes(32, 1)), fails(PUDICA_BAD_KEY));
}

TEST_P(Sealing, UnwrapsEveryShape) {
  const Bytes door = rig->seal(import_key());
  for (const Key& key : one_key_of_each_shape()) {
    const Bytes envelope = rsa_key(3072).envelope_for(key, rig->random);
    EXPECT_EQ(rig->master.open(rig->run(PUDICA_UNWRAP, door, envelope).output), key);
  }
}

TEST_P(Sealing, NoOneCanSetOrStripTheMarkOfABoundEnvelope) {
  const Bytes door = rig->seal(import_key());
  const Key key = kCurves[0].plain(5);
  const size_t mark = offsetof(pudica_record_header, bound);
  for (const uint8_t bound : {0, 1}) {
    Key carried = key;
    carried.bound = bound;
    Bytes envelope = rsa_key(3072).envelope_for(carried, rig->random);
    EXPECT_EQ(rig->master.open(rig->run(PUDICA_UNWRAP, door, envelope).output), key);
    envelope[sizeof(pudica_envelope_header) + PUDICA_KEM_SIZE + mark] ^= 1;
    EXPECT_EQ(rig->run(PUDICA_UNWRAP, door, envelope), fails(PUDICA_BAD_ENVELOPE));
  }
  Key stored = key;
  stored.bound = 1;
  EXPECT_EQ(rig->run(PUDICA_ECDSA, rig->seal(stored), Bytes(32, 1)), fails(PUDICA_BAD_KEY));
}

TEST_P(Sealing, TheCoreForgetsANextMasterKeyAndAnEnvelope) {
  const auto core_holds = [&](const Bytes& piece) {
    return std::string_view(reinterpret_cast<const char*>(rig->core()), PUDICA_CORE_SIZE)
               .find(piece) != std::string_view::npos;
  };
  const auto expect_forgets = [&](pudica_operation operation, const Bytes& key, const Bytes& input,
                                  const Bytes& piece) {
    bool held = false;
    rig->before_step = [&] { return held = core_holds(piece); };
    (void)rig->run(operation, key, input);
    EXPECT_TRUE(held);
    EXPECT_FALSE(core_holds(piece));
  };
  const Bytes door = rig->seal(import_key());
  const Bytes envelope = rsa_key(3072).envelope_for(kCurves[0].plain(5), rig->random);
  const Bytes next = rig->seal(MasterKey{Bytes(32, 1), 2}.as_next());
  settings.step_us = 1000000;
  restart();
  expect_forgets(PUDICA_UNWRAP, door, envelope, envelope.substr(100, 16));
  expect_forgets(PUDICA_UNWRAP, door, flipped(envelope, 550), envelope.substr(528, 16));
  expect_forgets(PUDICA_RESEAL, next, door, next.substr(64, 16));
  expect_forgets(PUDICA_SWITCH, next, "", next.substr(64, 16));
}

TEST_P(Sealing, RefusesADamagedEnvelope) {
  const Bytes door = rig->seal(import_key());
  const Bytes envelope = rsa_key(3072).envelope_for(kCurves[0].plain(5), rig->random);
  for (const size_t at : {0, 4, 5, 48, 400, 432, 444, 450, 470, 540, 575})
    EXPECT_EQ(rig->run(PUDICA_UNWRAP, door, flipped(envelope, at)), fails(PUDICA_BAD_ENVELOPE));
  EXPECT_EQ(rig->run(PUDICA_UNWRAP, door, envelope.substr(0, 440)), fails(PUDICA_BAD_ENVELOPE));
}

TEST_P(Sealing, KeepsEachKeyToItsPurpose) {
  const Bytes door = rig->seal(import_key());
  const Bytes signer = rig->seal(rsa_key(3072).plain());
  const Bytes next = rig->seal(rig->master.as_next());
  const auto envelope = [&](const Key& key) {
    return rsa_key(3072).envelope_for(key, rig->random);
  };
  Bytes relabelled = door;
  relabelled[offsetof(pudica_record_header, purpose)] = PUDICA_PURPOSE_SIGNING_KEY;

  EXPECT_EQ(rig->run(PUDICA_RSA, door, Bytes(384, 1)), fails(PUDICA_BAD_KEY));
  EXPECT_EQ(rig->run(PUDICA_RSA, relabelled, Bytes(384, 1)), fails(PUDICA_BAD_KEY));
  EXPECT_EQ(rig->run(PUDICA_UNWRAP, signer, envelope(kCurves[0].plain(5))), fails(PUDICA_BAD_KEY));
  EXPECT_EQ(rig->run(PUDICA_UNWRAP, door, envelope(import_key())), fails(PUDICA_BAD_ENVELOPE));
  EXPECT_EQ(rig->run(PUDICA_UNWRAP, door, envelope(rig->master.as_next())),
            fails(PUDICA_BAD_ENVELOPE));
  EXPECT_EQ(rig->run(PUDICA_RESEAL, signer, signer), fails(PUDICA_BAD_KEY));
  EXPECT_EQ(rig->run(PUDICA_RESEAL, next, next), fails(PUDICA_BAD_KEY));
}

TEST_P(Sealing, MacsForTheStore) {
  const Bytes message = reference::random_bytes(rig->random, PUDICA_MAC_INPUT_SIZE);
  EXPECT_EQ(rig->run(PUDICA_MAC, "", message), gives(store_mac(rig->master, message)));
  EXPECT_EQ(rig->run(PUDICA_MAC, "", message.substr(1)), fails(PUDICA_BAD_REQUEST));
}

TEST_P(Sealing, ChecksAMacUnderTheCurrentOrTheNextKey) {
  const MasterKey next{Bytes(32, 1), 2};
  const Bytes message(PUDICA_MAC_INPUT_SIZE, 3);
  for (const auto& [key, master] :
       {std::pair{Bytes(), rig->master}, {rig->seal(next.as_next()), next}}) {
    const Bytes tagged = message + store_mac(master, message);
    EXPECT_EQ(rig->run(PUDICA_CHECK_MAC, key, tagged), gives(""));
    for (const size_t at : {0, 63, 64, 79})
      EXPECT_EQ(rig->run(PUDICA_CHECK_MAC, key, flipped(tagged, at)), fails(PUDICA_BAD_KEY));
    EXPECT_EQ(rig->run(PUDICA_CHECK_MAC, key, message), fails(PUDICA_BAD_REQUEST));
  }
}

TEST_P(Sealing, RotatesToTheNextMasterKey) {
  const MasterKey next{reference::random_bytes(rig->random, 32), 2};
  const Bytes blob = rig->seal(next.as_next());
  const Bytes message(PUDICA_MAC_INPUT_SIZE, 3);
  std::vector<Key> keys = one_key_of_each_shape();
  keys.push_back(import_key());
  for (const Key& key : keys)
    EXPECT_EQ(next.open(rig->run(PUDICA_RESEAL, blob, rig->seal(key)).output), key);
  EXPECT_EQ(rig->run(PUDICA_MAC, blob, message), gives(store_mac(next, message)));

  Bytes tag(PUDICA_TAG_SIZE, 0);
  rig->after_run = [&] {
    pudica_job job{.operation = PUDICA_MAC,
                   .input_size = PUDICA_MAC_INPUT_SIZE,
                   .output_size = PUDICA_TAG_SIZE,
                   .input = reinterpret_cast<const uint8_t*>(message.data()),
                   .output = reinterpret_cast<uint8_t*>(tag.data())};
    EXPECT_EQ(pudica_run(rig->core(), &job), PUDICA_OK);
  };
  EXPECT_EQ(rig->run(PUDICA_SWITCH, flipped(blob, 70), ""), fails(PUDICA_BAD_KEY));
  EXPECT_EQ(tag, store_mac(rig->master, message));
  EXPECT_EQ(rig->run(PUDICA_SWITCH, blob, ""), gives(""));
  EXPECT_EQ(tag, store_mac(next, message));
}

TEST_P(Sealing, RefusesANextKeyThatDoesNotMatchItsCheckValue) {
  Key next = MasterKey{Bytes(32, 1), 2}.as_next();
  next.private_part[31] = 2;
  EXPECT_EQ(rig->run(PUDICA_SWITCH, rig->seal(next), ""), fails(PUDICA_BAD_KEY));
}
