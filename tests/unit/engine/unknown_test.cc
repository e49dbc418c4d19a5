// A shape, an operation or an opcode that the engine does not know is an error.
#include <set>

#include "engine/machine/core.h"
#include "fixture.h"

using reference::Bytes;

class Unknown : public EachEngine {};
FOR_EACH_ENGINE(Unknown);

TEST(Shapes, KeepTheNumbersAndSizesThatAreStored) {
  const std::map<uint32_t, uint32_t> released{{1, 1456}, {2, 2160}, {3, 2864}, {4, 144}, {5, 192},
                                              {6, 112},  {7, 288},  {8, 144},  {9, 144}};
  for (const auto& [shape, size] : released) EXPECT_EQ(pudica_record_layout_of(shape).size, size);
  for (const uint32_t shape : {0U, 255U, 256U + PUDICA_SHAPE_P256, UINT32_MAX})
    EXPECT_EQ(pudica_record_layout_of(shape).size, 0);
}

TEST_P(Unknown, ShapesAreNotGenerated) {
  for (int shape = 0; shape < 256; shape++) {
    const bool signs = pudica_record_layout_of(shape).size != 0 && shape != PUDICA_SHAPE_MASTER_KEY;
    EXPECT_EQ(rig->run(PUDICA_GENERATE, "", Bytes(1, static_cast<char>(shape))).status,
              signs ? PUDICA_OK : PUDICA_BAD_REQUEST)
        << shape;
  }
}

TEST_P(Unknown, ShapesInARecordAreRefusedBeforeAnyStep) {
  const Bytes next = rig->seal(reference::MasterKey{Bytes(32, 1), 2}.as_next());
  Bytes record = rig->seal(kCurves[0].plain(5));
  rig->before_step = [] { return false; };
  for (int shape = 0; shape < 256; shape++) {
    if (pudica_record_layout_of(shape).size != 0) continue;
    record[offsetof(pudica_record_header, shape)] = static_cast<char>(shape);
    EXPECT_EQ(rig->run(PUDICA_ECDSA, record, Bytes(32, 1)), fails(PUDICA_BAD_KEY)) << shape;
    EXPECT_EQ(rig->run(PUDICA_RESEAL, next, record), fails(PUDICA_BAD_KEY)) << shape;
  }
}

TEST_P(Unknown, OperationsAreRefusedWithOrWithoutAKey) {
  for (const Bytes& key : {Bytes(), rig->seal(kCurves[0].plain(5))}) {
    for (const uint32_t operation : {0U, 255U, 256U + PUDICA_ECDSA, UINT32_MAX}) {
      std::array<uint8_t, 64> bytes{};
      pudica_job job{.operation = operation,
                     .key_size = static_cast<uint32_t>(key.size()),
                     .input_size = 32,
                     .output_size = bytes.size(),
                     .key = reinterpret_cast<const uint8_t*>(key.data()),
                     .input = bytes.data(),
                     .output = bytes.data()};
      EXPECT_EQ(pudica_run(rig->core(), &job), PUDICA_BAD_REQUEST) << operation;
      EXPECT_EQ(job.output_size, 0);
    }
  }
}

TEST_P(Unknown, OpcodesAreFaults) {
  std::set<int> opcodes{OP_SHUFFLE, OP_MERGE, OP_LADDER};
  if (settings.engine == PUDICA_ENGINE_AVX512) opcodes = {OP_INVERT};
  if (settings.engine == PUDICA_ENGINE_AVX2) opcodes.insert(OP_INVERT);
  for (int opcode = OPCODES; opcode < 256; opcode++) opcodes.insert(opcode);

  const Bytes message(PUDICA_MAC_INPUT_SIZE, 1);
  const Outcome sound = rig->run(PUDICA_MAC, "", message);
  ASSERT_EQ(sound.status, PUDICA_OK);
  program& cached = rig->core()->program;
  const instruction right = cached.instructions[0];
  for (const int opcode : opcodes) {
    rewrite(cached, cached.instructions[0], {static_cast<uint8_t>(opcode), right.slot, 1});
    EXPECT_EQ(rig->run(PUDICA_MAC, "", message), fails(PUDICA_FAULT)) << opcode;
  }
  rewrite(cached, cached.instructions[0], right);
  EXPECT_EQ(rig->run(PUDICA_MAC, "", message), sound);
}
