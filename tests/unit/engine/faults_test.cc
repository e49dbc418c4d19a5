// A fault gives an error or a right result, and nothing is released before it has been checked.
#include <algorithm>
#include <set>
#include <span>

#include "fixture.h"

extern "C" {
#include "engine/algorithms/catalog.h"
#include "engine/machine/program.h"
}

using reference::Bytes;
using reference::Curve;

namespace {

using Program = std::span<instruction>;

Program program_of(pudica_core& core) { return {core.program.instructions, core.program.length}; }

bool is_check(const instruction& each) {
  return std::set{OP_REQUIRE_ZERO, OP_REQUIRE_NONZERO, OP_OPEN, OP_NEXT_MASTER}.contains(
      each.opcode);
}

// A ciphertext alone releases nothing: without its tag, no job will open it.
bool is_release(const instruction& each) {
  return each.opcode == OP_RELEASE || each.opcode == OP_TAG;
}

bool releases_before_a_check(Program program) {
  return std::any_of(std::ranges::find_if(program, is_release), program.end(), is_check);
}

struct Tally {
  int withheld = 0;
  int harmless = 0;
  int wrong = 0;
};

// Signs one digest again and again, with the same nonce, and flips one bit each time.
class Injector {
 public:
  Injector(Rig& rig, const Curve& curve)
      : rig_(rig),
        core_(*rig.core()),
        curve_(curve),
        key_(curve.plain(reference::random_below(rig.random, curve.order()))),
        record_(rig.seal(key_)),
        digest_(reference::random_bytes(rig.random, curve.size())),
        right_(sign()) {
    EXPECT_TRUE(curve.verifies(key_, digest_, right_.output));
  }

  // The checkpoint's slots, then the record, the digest and the curve's numbers.
  [[nodiscard]] std::vector<std::span<uint8_t>> targets() const {
    const bool wide = core_.geometry.width > 1;
    const size_t slot_size = wide ? VECTOR_SLOT_SIZE : curve_.size();
    std::vector<std::span<uint8_t>> all;
    for (size_t slot = 0; slot < core_.geometry.variables; slot++)
      all.emplace_back(core_.checkpoint + (slot * slot_size), slot_size);
    all.emplace_back(core_.key, record_.size());
    all.emplace_back(core_.numbers.operand, 2 * curve_.size());
    all.emplace_back(core_.numbers.constants, 8 * SHORT_FIELD_MAX);
    return all;
  }

  // The first step ends before instruction `cut`, and the fault comes before the second.
  void flip_a_bit(uint32_t cut, std::span<uint8_t> target) {
    uint32_t cycles = core_.step_overhead;
    for (const instruction& each : program_of(core_).first(cut))
      cycles += each.count * core_.unit_cycles[each.opcode];
    core_.budget = cycles;
    int step = 0;
    rig_.before_step = [&] {
      core_.budget = UINT32_MAX / 2;
      if (++step != 2) return true;
      EXPECT_EQ(core_.step.next, &core_.program.instructions[cut]);
      target[choice_() % target.size()] ^= 1 << (choice_() % 8);
      return true;
    };
    const Outcome outcome = sign();
    rig_.before_step = nullptr;
    EXPECT_GE(step, 2);
    if (outcome.status != PUDICA_OK)
      tally.withheld++;
    else if (outcome == right_ || curve_.verifies(key_, digest_, outcome.output))
      tally.harmless++;
    else
      tally.wrong++;
  }

  Tally tally;

 private:
  Outcome sign() {
    rig_.random.seed(5);
    return rig_.run(PUDICA_ECDSA, record_, digest_);
  }

  Rig& rig_;
  pudica_core& core_;
  const Curve curve_;
  const reference::Key key_;
  const Bytes record_;
  const Bytes digest_;
  const Outcome right_;
  reference::Random choice_{6};
};

}  // namespace

class Faults : public EachEngine {};
FOR_EACH_ENGINE(Faults);

TEST_P(Faults, NoBitFlippedInAnySlotAtAnyStepGivesAWrongEcdsaSignature) {
  if (GetParam() == "PortableWithoutAdx") GTEST_SKIP() << "it runs the same program as with ADX";
  for (const Curve& curve : kCurves) {
    Injector injector(*rig, curve);
    for (uint32_t cut = 1; cut <= rig->core()->program.last_cut; cut++)
      for (const std::span<uint8_t> target : injector.targets()) injector.flip_a_bit(cut, target);
    EXPECT_EQ(injector.tally.wrong, 0);
    EXPECT_GT(injector.tally.withheld, 1000);
    RecordProperty("faults_" + std::to_string(8 * curve.size()),
                   injector.tally.withheld + injector.tally.harmless);
  }
}

// A job runs the program that an equal job left in the core, so the test can blunt it there.
TEST_P(Faults, EachOfEcdsasChecksCatchesFaultsThatTheOthersMiss) {
  const auto is_fault_check = [](const instruction& each) {
    return is_check(each) && each.argument == PUDICA_FAULT;
  };
  // The curve's equation, the nonce's digits, the record's tag, and the signature's equation.
  for (int blunted = 0; blunted < 4; blunted++) {
    restart();
    Injector injector(*rig, kCurves[0]);
    std::vector<instruction*> checks;
    for (instruction& each : program_of(*rig->core()))
      if (is_fault_check(each)) checks.push_back(&each);
    ASSERT_EQ(checks.size(), 4);
    *checks.at(blunted) = {.opcode = OP_REDUCE, .count = 1};
    for (uint32_t cut = 100; cut < 200 && injector.tally.wrong == 0; cut++)
      for (const std::span<uint8_t> target : injector.targets()) injector.flip_a_bit(cut, target);
    EXPECT_GT(injector.tally.wrong, 0) << blunted;
  }
}

// It writes the programs as a job would, for each variant that any operation has.
TEST_P(Faults, NoProgramReleasesBeforeItsLastCheck) {
  constexpr uint32_t kVariants = 8;
  pudica_core& core = *rig->core();
  int releasing = 0;
  for (const key_type* type = pudica_key_types; type->shape != 0; type++) {
    for (const operation* const* each = type->algorithm->operations; *each != nullptr; each++) {
      for (uint32_t variant = 0; variant < kVariants; variant++) {
        const recipe wanted{.operation = (*each)->number,
                            .shape = type->shape,
                            .field_size = type->field_size,
                            .exponent_bits = 17,
                            .carried_size = 2 * type->field_size,
                            .variant = variant};
        pudica_program_build(&core, &wanted, (*each)->emit);
        const Program program = program_of(core);
        EXPECT_LT(program.size(), PROGRAM_MAX);
        EXPECT_FALSE(releases_before_a_check(program)) << type->shape << ", " << (*each)->number;

        const auto last_check = std::find_if(program.rbegin(), program.rend(), is_check);
        if (std::ranges::count(program, OP_RELEASE, &instruction::opcode) == 0) continue;
        ASSERT_NE(last_check, program.rend());
        EXPECT_EQ(last_check->argument, PUDICA_FAULT);
        std::swap(*last_check, *std::ranges::find_if(program, is_release));
        EXPECT_TRUE(releases_before_a_check(program)) << "the control";
        releasing++;
      }
    }
  }
  EXPECT_GE(releasing, 10);
}
