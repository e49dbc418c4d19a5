// Each interpreter's arithmetic, on values that signing rarely meets.
#include <cstring>

#include "fixture.h"

extern "C" {
#include "engine/machine/program.h"
}

using reference::Bytes;
using reference::Number;

namespace {

constexpr uint32_t kSlot = SLOT_FIRST_FREE;

// Runs programs of a test's own, in the place of a job's that has the same F.
class Calculator {
 public:
  Calculator(Rig& rig, Job job) : rig_(rig), core_(*rig.core()), job_(std::move(job)) {
    EXPECT_EQ(rig.run({job_})[0].status, PUDICA_OK);
    size = core_.geometry.field_size;
    limit = Number::power_of_two(static_cast<int>(8 * size));
    radix = limit * Number::power_of_two(static_cast<int>(core_.geometry.spare_bits));
  }

  // Limbs of zeros and of ones make the longest carries. Half of these are nearly all of one kind.
  Number awkward() {
    std::vector<uint64_t> limbs(size / 8);
    const uint64_t usual = rig_.random() % 12;
    for (uint64_t& limb : limbs) {
      const uint64_t kind = usual < 6 && rig_.random() % 16 != 0 ? usual : rig_.random() % 6;
      limb = std::array<uint64_t, 6>{0, 1, ~0ULL, ~0ULL, 1ULL << 63, rig_.random()}.at(kind);
    }
    return Number::from_little_endian({reinterpret_cast<const char*>(limbs.data()), size});
  }

  Number awkward_below(const Number& modulus) {
    const Number number = awkward() % modulus;
    return rig_.random() % 4 == 0 ? modulus - 1 - number : number;
  }

  // `emit` finds the operands in the fields of core.numbers.operand, and leaves its result in A.
  Number run(const std::vector<Number>& operands, const std::function<void(pudica_core*)>& emit) {
    program& program = core_.program;
    program.length = program.act_count = core_.known.count = 0;
    begin_act(&core_);
    emit(&core_);
    release(&core_, field(&core_, CORE_OFFSET(output), 0));
    program.acts[0].end = program.length;

    Bytes fields;
    for (const Number& operand : operands) fields += operand.little_endian(size);
    Bytes result(size, 0);
    rig_.before_step = [&] {
      return std::memcpy(core_.numbers.operand, fields.data(), fields.size());
    };
    rig_.after_step = [&] { std::memcpy(result.data(), core_.output, size); };
    EXPECT_EQ(rig_.run({job_})[0].status, PUDICA_OK);
    rig_.before_step = nullptr;
    rig_.after_step = nullptr;
    return Number::from_little_endian(result);
  }

  size_t size;
  Number limit;
  Number radix;

 private:
  Rig& rig_;
  pudica_core& core_;
  Job job_;
};

void load_operand(pudica_core* core, uint32_t index) {
  load_public(core, field(core, CORE_OFFSET(numbers.operand), index));
}

// `enter` sets the modulus, which is the first operand.
void expect_arithmetic(Calculator& machine, const Number& modulus,
                       const std::function<void(pudica_core*)>& enter) {
  const Number any = machine.awkward();
  const Number a = machine.awkward_below(modulus);
  const Number b = machine.awkward_below(modulus);
  const auto apply = [&](uint32_t opcode, const Number& first) {
    return machine.run({modulus, first, b}, [&](pudica_core* core) {
      enter(core);
      load_operand(core, 2);
      store(core, kSlot);
      load_operand(core, 1);
      pudica_emit(core, opcode, kSlot, 0, 1);
      reduce(core);
    });
  };
  const Number inverse = machine.radix.inverse(modulus);
  EXPECT_TRUE(apply(OP_MULTIPLY, any) == any * b * inverse % modulus);
  EXPECT_TRUE(apply(OP_SQUARE, a) == a * a * inverse % modulus);
  EXPECT_TRUE(apply(OP_ADD, a) == (a + b) % modulus);
  EXPECT_TRUE(apply(OP_SUBTRACT, a) == (a - b) % modulus);
}

void enter_secret_modulus(pudica_core* core) {
  load_operand(core, 0);
  set_modulus(core);
}

// Two digits of a power, all of whose entries are the same: so it is the squares that it tries.
void expect_powers(Calculator& machine, const Number& modulus, uint32_t digit_bits) {
  const Number a = machine.awkward_below(modulus);
  const Number b = machine.awkward_below(modulus);
  const Number inverse = machine.radix.inverse(modulus);
  Number expected = a;
  for (int digit = 0; digit < 2; digit++) {
    for (uint32_t bit = 0; bit < digit_bits; bit++)
      expected = expected * expected * inverse % modulus;
    expected = expected * b * inverse % modulus;
  }
  const Number result = machine.run({modulus, a, b}, [&](pudica_core* core) {
    enter_secret_modulus(core);
    load_operand(core, 2);
    store(core, kSlot);
    const uint32_t end = SLOT_POWERS + (1U << digit_bits);
    for (uint32_t power = SLOT_POWERS; power < end; power++) store(core, power);
    load_operand(core, 1);
    pudica_emit(core, OP_SECRET_POWER, kSlot, 0, 2);
    reduce(core);
  });
  EXPECT_TRUE(result == expected);
}

void expect_recombines(Calculator& machine, const Number& modulus) {
  const std::vector<Number> operands{modulus, machine.awkward(), machine.awkward(),
                                     machine.awkward()};
  const auto half = [&](uint32_t which) {
    return machine.run(operands, [&](pudica_core* core) {
      enter_secret_modulus(core);
      for (uint32_t index = 0; index < 2; index++) {
        load_operand(core, 2 + index);
        store(core, kSlot + index);
      }
      load_operand(core, 1);
      recombine(core, kSlot);
      load(core, kSlot + which);
    });
  };
  EXPECT_TRUE(half(0) + (half(1) * machine.limit) == (operands[1] * operands[2]) + operands[3]);
}

}  // namespace

class Arithmetic : public EachEngine {};
FOR_EACH_ENGINE(Arithmetic);

TEST_P(Arithmetic, AgreesWithOpenSslModuloAnyLongOddNumber) {
  for (const int bits : {2048, 3072, 4096}) {
    Calculator machine(*rig, {PUDICA_RSA, rig->seal(rsa_key(bits).plain()), Bytes(bits / 8, 1)});
    for (int i = 0; i < 200 && !HasFailure(); i++) {
      SCOPED_TRACE(testing::Message() << bits << ", " << i);
      Number modulus = i == 0 ? 65537 : (machine.awkward() / 2 * 2) + 1;
      if (modulus == 1) modulus = machine.limit - 1;
      expect_arithmetic(machine, modulus, enter_secret_modulus);
      expect_powers(machine, modulus, rig->core()->geometry.digit_bits);
      expect_recombines(machine, modulus);
    }
  }
}

// An engine may keep digits at hand, but not from one exponent to the next.
TEST_P(Arithmetic, EachDigitOfEachExponentNamesItsPower) {
  constexpr std::array<int, 3> kLengths{19, 3, 8};
  for (const int bits : {2048, 3072, 4096}) {
    Calculator machine(*rig, {PUDICA_RSA, rig->seal(rsa_key(bits).plain()), Bytes(bits / 8, 1)});
    const int digit_bits = static_cast<int>(rig->core()->geometry.digit_bits);
    const Number modulus = machine.limit - 3;  // Modulo limit - 1, powers of two soon repeat.
    const Number inverse = machine.radix.inverse(modulus);
    std::vector<Number> operands{modulus};
    Number expected = 1;
    for (const int length : kLengths) {
      Number exponent = 0;
      for (int place = 0; place < length; place++) {
        const int digit = static_cast<int>(rig->random() % (1U << digit_bits));
        exponent = (exponent * Number::power_of_two(digit_bits)) + digit;
        for (int bit = 0; bit < digit_bits; bit++)
          expected = expected * expected * inverse % modulus;
        expected = expected * Number::power_of_two(digit) * inverse % modulus;
      }
      operands.push_back(exponent);
    }
    const Number result = machine.run(operands, [&](pudica_core* core) {
      enter_secret_modulus(core);
      for (int digit = 0; digit < 1 << digit_bits; digit++) {
        power_of_two(core, digit);
        store(core, SLOT_POWERS + digit);
      }
      for (uint32_t i = 0; i < kLengths.size(); i++) {
        load_operand(core, 1 + i);
        store(core, kSlot + i);
      }
      power_of_two(core, 0);
      for (uint32_t i = 0; i < kLengths.size(); i++)
        pudica_emit(core, OP_SECRET_POWER, kSlot + i, 0, kLengths.at(i));
      reduce(core);
    });
    EXPECT_TRUE(result == expected) << bits;
  }
}

TEST_P(Arithmetic, AgreesWithOpenSslModuloEachCurvesPrimeAndOrder) {
  for (const reference::Curve& curve : reference::kEcdsaCurves) {
    Calculator machine(*rig, {PUDICA_ECDSA, rig->seal(curve.plain(5)), Bytes(curve.size(), 1)});
    for (const uint32_t which : {0, 1}) {
      const auto* words = reinterpret_cast<const char*>(rig->core()->geometry.moduli[which].words);
      const Number modulus = Number::from_little_endian({words, machine.size});
      for (int i = 0; i < 300 && !HasFailure(); i++) {
        SCOPED_TRACE(testing::Message() << curve.shape << ", " << which << ", " << i);
        expect_arithmetic(machine, modulus,
                          [&](pudica_core* core) { set_public_modulus(core, which); });
      }
    }
  }
}
