// A fault gives an error or a right result, and nothing is released before it has been checked.
#include <algorithm>
#include <set>
#include <span>

#include "fixture.h"

extern "C" {
#include "engine/algorithms/catalog.h"
#include "engine/machine/geometry.h"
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

// Each act has a result of its own: EdDSA's R, and then its S.
std::vector<Program> acts_of(pudica_core& core) {
  const uint32_t middle = core.program.acts[0].end;
  return {program_of(core).first(middle), program_of(core).subspan(middle)};
}

// Whether the act releases a number. If so, a check for faults must come last before that.
bool expect_checks_first(Program act) {
  EXPECT_FALSE(releases_before_a_check(act));
  if (std::ranges::count(act, OP_RELEASE, &instruction::opcode) == 0) return false;
  const auto last_check = std::find_if(act.rbegin(), act.rend(), is_check);
  if (last_check == act.rend() || last_check->argument != PUDICA_FAULT) {
    ADD_FAILURE() << "it has no check for faults";
    return true;
  }
  std::swap(*last_check, *std::ranges::find_if(act, is_release));
  EXPECT_TRUE(releases_before_a_check(act)) << "the control";
  return true;
}

// What an act releases must not lie in a checkpoint after the checks have last read it.
void expect_releases_what_its_last_step_checked(Program uncut) {
  const auto checks_end = std::find_if(uncut.rbegin(), uncut.rend(), is_check).base();
  std::set<uint8_t> in_this_step;
  for (auto each = uncut.begin(); each != uncut.end(); ++each) {
    if (each->opcode == OP_LOAD && each >= checks_end)
      EXPECT_TRUE(in_this_step.contains(each->slot)) << int{each->slot};
    else if (std::set{OP_LOAD, OP_STORE, OP_MULTIPLY, OP_SUBTRACT, OP_ADD}.contains(each->opcode))
      in_this_step.insert(each->slot);
  }
}

void expect_no_cut_before_a_release(pudica_core& core) {
  uint32_t begin = 0;
  for (const act& each : std::span(core.program.acts, core.program.act_count)) {
    const Program whole = program_of(core).first(each.end);
    if (std::ranges::count(whole.subspan(begin), OP_RELEASE, &instruction::opcode) > 0) {
      ASSERT_LT(each.last_cut, each.end);
      EXPECT_TRUE(std::ranges::any_of(whole.subspan(each.last_cut), is_check));
      expect_releases_what_its_last_step_checked(whole.subspan(each.last_cut));
    }
    begin = each.end;
  }
}

struct Tally {
  int withheld = 0;
  int harmless = 0;
  int wrong = 0;
  int several_withheld = 0;  // Faults that failed more than one job.
};

// Signs the same inputs again and again, with the same nonces, and flips one bit each time.
class Injector {
 public:
  Injector(Rig& rig, const Curve& curve, size_t jobs = 1)
      : rig_(rig), core_(*rig.core()), curve_(curve) {
    for (size_t job = 0; job < jobs; job++) {
      keys_.push_back(curve.plain(reference::random_below(rig.random, curve.order())));
      jobs_.push_back({curve.operation(), rig.seal(keys_[job]), curve.random_input(rig.random)});
    }
    right_ = sign();
    for (size_t job = 0; job < jobs; job++) EXPECT_TRUE(verifies(job, right_[job]));
    planned_ = std::make_unique<program>(core_.program);
    geometry_ = core_.geometry;
  }

  // The slots and their counters, the records, the digests or challenges, and the curve's numbers.
  [[nodiscard]] std::vector<std::span<uint8_t>> targets() const {
    const size_t slot_size = geometry_.width > 1 ? VECTOR_SLOT_SIZE : curve_.field_size();
    std::vector<std::span<uint8_t>> all(geometry_.variables);
    for (size_t slot = 0; slot < all.size(); slot++)
      all[slot] = {core_.checkpoint + (slot * slot_stride(core_)), slot_size};
    all.emplace_back(reinterpret_cast<uint8_t*>(core_.slot_counters),
                     sizeof(uint64_t) * all.size());
    all.emplace_back(core_.key, jobs_.size() * jobs_[0].key.size());
    all.emplace_back(core_.numbers.operand, 4 * jobs_.size() * curve_.field_size());
    all.emplace_back(core_.numbers.constants, 7 * SHORT_FIELD_MAX);
    return all;
  }

  // What outlasts a job: the geometry and the moduli.
  [[nodiscard]] std::vector<std::span<uint8_t>> lasting_targets() const {
    std::vector<std::span<uint8_t>> all;
    all.emplace_back(reinterpret_cast<uint8_t*>(&core_.geometry), offsetof(geometry, table));
    for (const public_modulus& modulus : std::span(geometry_.moduli, PUBLIC_MODULI)) {
      auto* bytes = reinterpret_cast<uint8_t*>(const_cast<public_modulus*>(&modulus));
      if (geometry_.width > 1)
        all.emplace_back(bytes, offsetof(public_modulus, words));
      else
        all.emplace_back(bytes + offsetof(public_modulus, words), curve_.field_size());
      if (core_.settings.engine == PUDICA_ENGINE_AVX2)
        all.emplace_back(bytes + offsetof(public_modulus, negated_word_inverse), sizeof(uint64_t));
    }
    return all;
  }

  // Every place at which a step can end, or one in `stride` of those within the table's rounds.
  [[nodiscard]] std::vector<uint32_t> cuts(uint32_t stride) const {
    constexpr uint32_t kEnds = 150;
    const act& first = planned_->acts[0];
    std::vector<uint32_t> all;
    for (uint32_t cut = 1; cut <= first.last_cut; cut++)
      if (cut < kEnds || cut + kEnds > first.last_cut || cut % stride == 0) all.push_back(cut);
    if (planned_->act_count == 2) all.push_back(first.end);
    return all;
  }

  // The first step ends before instruction `cut`, and the fault comes before the second.
  void flip_a_bit(uint32_t cut, std::span<uint8_t> target) {
    uint32_t cycles = core_.step_overhead;
    for (const instruction& each : std::span(planned_->instructions, cut))
      cycles += each.count * core_.unit_cycles[each.opcode];
    core_.budget = cycles;
    uint8_t& victim = target[choice_() % target.size()];
    const uint8_t bit = 1 << (choice_() % 8);
    int step = 0;
    rig_.after_step = [&] {
      core_.budget = UINT32_MAX / 2;
      if (++step > 1) return;
      EXPECT_EQ(core_.known.plans[0].end.instruction, cut);
      victim ^= bit;
    };
    const std::vector<Outcome> outcomes = sign();
    rig_.after_step = nullptr;
    mend(&victim, bit);
    count(outcomes);
  }

  void flip_a_bit_in_each(uint32_t cut, const std::vector<std::span<uint8_t>>& places) {
    for (const std::span<uint8_t> place : places) flip_a_bit(cut, place);
  }

  Tally tally;

 private:
  std::vector<Outcome> sign() {
    rig_.random.seed(5);
    return rig_.run(jobs_);
  }

  [[nodiscard]] bool verifies(size_t job, const Outcome& outcome) const {
    return curve_.verifies(keys_[job], jobs_[job].input, outcome.output);
  }

  // Nothing else would ever mend a modulus.
  void mend(uint8_t* victim, uint8_t bit) {
    const auto* moduli = reinterpret_cast<const uint8_t*>(geometry_.moduli);
    if (victim >= moduli && victim < moduli + (PUBLIC_MODULI * sizeof(public_modulus)))
      *victim ^= bit;
  }

  void count(const std::vector<Outcome>& outcomes) {
    int withheld = 0;
    for (size_t job = 0; job < outcomes.size(); job++) {
      if (outcomes[job].status != PUDICA_OK)
        withheld++;
      else if (outcomes[job] != right_[job] && !verifies(job, outcomes[job]))
        tally.wrong++;
    }
    (withheld > 0 ? tally.withheld : tally.harmless)++;
    if (withheld > 1) tally.several_withheld++;
  }

  Rig& rig_;
  pudica_core& core_;
  const Curve curve_;
  std::vector<reference::Key> keys_;
  std::vector<Job> jobs_;
  std::vector<Outcome> right_;
  std::unique_ptr<program> planned_;
  geometry geometry_{};
  reference::Random choice_{6};
};

}  // namespace

class Faults : public EachEngine {};
FOR_EACH_ENGINE(Faults);

// A full sweep takes minutes, so the usual run makes one only of the two programs' commonest
// curves.
TEST_P(Faults, NoBitFlippedInAnySlotAtAnyStepGivesAWrongSignature) {
  if (kEngineVariants.at(GetParam()).without != 0) GTEST_SKIP() << "its programs are the same";
  const bool full = std::getenv("PUDICA_TEST_EVERY_STEP") != nullptr;
  for (const Curve& curve : kCurves) {
    Injector injector(*rig, curve);
    const bool common = curve.shape == PUDICA_SHAPE_P256 || curve.shape == PUDICA_SHAPE_ED25519;
    for (const uint32_t cut : injector.cuts(full || common ? 1 : 47)) {
      injector.flip_a_bit_in_each(cut, injector.targets());
      injector.flip_a_bit_in_each(cut, injector.lasting_targets());
    }
    EXPECT_EQ(injector.tally.wrong, 0) << curve.shape;
    EXPECT_GT(injector.tally.withheld, 1000);
    RecordProperty("faults_" + std::to_string(curve.shape),
                   injector.tally.withheld + injector.tally.harmless);
  }
}

TEST_P(Faults, ABitFlippedInAGroupFailsOneJobAtMostAndSpoilsNone) {
  if (settings.engine != PUDICA_ENGINE_AVX512) GTEST_SKIP() << "it runs one job at a time";
  const bool full = std::getenv("PUDICA_TEST_EVERY_STEP") != nullptr;
  for (const Curve& curve : kCurves) {
    const size_t width = VECTOR_COLUMNS(curve.field_size());
    Injector injector(*rig, curve, width == 2 ? 2 : width - 1);
    const std::vector<uint32_t> cuts = injector.cuts(full ? 7 : 47);
    const size_t stride = full ? 1 : 23;
    for (size_t i = 0; i < cuts.size(); i += stride)
      injector.flip_a_bit_in_each(cuts[i], injector.targets());
    EXPECT_EQ(injector.tally.several_withheld, 0) << curve.shape;
    // A damaged modulus is every job's, even when they run again.
    for (size_t i = 0; i < cuts.size(); i += stride)
      injector.flip_a_bit_in_each(cuts[i], injector.lasting_targets());
    EXPECT_EQ(injector.tally.wrong, 0) << curve.shape;
    EXPECT_GT(injector.tally.withheld, 50);
    RecordProperty("faults_" + std::to_string(curve.shape),
                   injector.tally.withheld + injector.tally.harmless);
  }
}

TEST_P(Faults, AFlippedBitOfAProgramFailsOneJobBeforeThatInstructionRuns) {
  const reference::RsaKey& rsa = rsa_key(2048);
  for (const auto& [operation, key, input] : {std::tuple{PUDICA_RSA, rsa.plain(), Bytes(256, 7)},
                                              {PUDICA_ECDSA, kCurves[0].plain(5), Bytes(32, 7)}}) {
    const Bytes record = rig->seal(key);
    for (int i = 0; i < 64; i++) {
      rig->before_step = nullptr;
      ASSERT_EQ(rig->run(operation, record, input).status, PUDICA_OK);
      pudica_core& core = *rig->core();
      instruction* damaged = &core.program.instructions[core.program.length - 1 - (i * i % 100)];
      reinterpret_cast<uint8_t*>(damaged)[i / 8] ^= 1 << (i % 8);
      rig->before_step = [&] { return core.step.next < damaged; };
      EXPECT_EQ(rig->run(operation, record, input), fails(PUDICA_FAULT));
    }
  }
}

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
    rewrite(rig->core()->program, *checks.at(blunted), {.opcode = OP_REDUCE, .count = 1});
    for (uint32_t cut = 100; cut < 200 && injector.tally.wrong == 0; cut++)
      injector.flip_a_bit_in_each(cut, injector.targets());
    EXPECT_GT(injector.tally.wrong, 0) << blunted;
  }
}

// It writes the programs as a job would, for each variant that any operation has.
TEST_P(Faults, NoProgramReleasesBeforeItsLastCheck) {
  constexpr uint32_t kVariants = 8;
  pudica_core& core = *rig->core();
  ptrdiff_t releasing = 0;
  for (const key_type* type = pudica_key_types; type->shape != 0; type++) {
    for (const operation* const* each = type->algorithm->operations; *each != nullptr; each++) {
      for (uint32_t variant = 0; variant < kVariants; variant++) {
        const recipe wanted{.operation = (*each)->number,
                            .shape = type->shape,
                            .field_size = type->field_size,
                            .jobs = 1,
                            .digit_bits = SHORTEST_DIGIT,
                            .exponent_bits = 17,
                            .carried_size = 2 * type->field_size,
                            .variant = variant};
        pudica_program_build(&core, &wanted, (*each)->emit);
        SCOPED_TRACE(testing::Message() << type->shape << ", " << (*each)->number);
        EXPECT_LT(core.program.length, PROGRAM_MAX);
        releasing += std::ranges::count_if(acts_of(core), expect_checks_first);
        expect_no_cut_before_a_release(core);
      }
    }
  }
  EXPECT_GE(releasing, 10);
}
