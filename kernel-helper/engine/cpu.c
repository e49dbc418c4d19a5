// SPDX-License-Identifier: MIT
/* What a CPU offers, and which engines that allows. */
#include "engine.h"
#include "machine/bytes.h"

struct leaf {
  uint32_t eax, ebx, ecx, edx;
};

/* Leaf 1, ECX. */
#define SSSE3 (1U << 9)
#define SSE4_1 (1U << 19)
#define AES (1U << 25)
#define OSXSAVE (1U << 27)
#define AVX (1U << 28)
#define HYPERVISOR (1U << 31)
/* Leaf 7, EBX. */
#define AVX2 (1U << 5)
#define BMI2 (1U << 8)
#define RTM (1U << 11)
#define AVX512_F (1U << 16)
#define AVX512_DQ (1U << 17)
#define ADX (1U << 19)
#define AVX512_IFMA (1U << 21)
#define AVX512_BW (1U << 30)
#define AVX512_VL (1U << 31)
/* Leaf 7, ECX and EDX. */
#define VAES (1U << 9)
#define RTM_ALWAYS_ABORT (1U << 11)
/* XCR0: the state that the operating system has turned on. */
#define YMM_STATE 0x06U
#define ZMM_STATE 0xe6U

static struct leaf read_leaf(uint32_t number) {
  struct leaf leaf;

  __asm__ volatile("cpuid"
                   : "=a"(leaf.eax), "=b"(leaf.ebx), "=c"(leaf.ecx), "=d"(leaf.edx)
                   : "a"(number), "c"(0));
  return leaf;
}

static uint32_t enabled_state(void) {
  uint32_t state;

  __asm__ volatile("xgetbv" : "=a"(state) : "c"(0) : "edx");
  return state;
}

static bool has(uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; }

uint32_t pudica_cpu_features(void) {
  const uint32_t basic = read_leaf(1).ecx;
  const uint32_t state = has(basic, OSXSAVE) ? enabled_state() : 0;
  struct leaf extended = {0, 0, 0, 0};
  uint32_t features = 0;

  if (read_leaf(0).eax >= 7) extended = read_leaf(7);
  if (has(basic, AES | SSSE3 | SSE4_1)) features |= PUDICA_CPU_AES;
  if (has(extended.ebx, ADX | BMI2)) features |= PUDICA_CPU_ADX;
  if (has(basic, AVX) && has(state, YMM_STATE)) features |= PUDICA_CPU_AVX;
  if (has(features, PUDICA_CPU_AVX) && has(extended.ebx, AVX2)) features |= PUDICA_CPU_AVX2;
  if (has(features, PUDICA_CPU_AVX) && has(extended.ecx, VAES)) features |= PUDICA_CPU_VAES;
  if (has(extended.ebx, AVX2 | BMI2 | AVX512_F | AVX512_DQ | AVX512_IFMA | AVX512_BW | AVX512_VL) &&
      has(extended.ecx, VAES) && has(state, ZMM_STATE))
    features |= PUDICA_CPU_AVX512;
  if (has(extended.ebx, RTM) && !has(extended.edx, RTM_ALWAYS_ABORT)) features |= PUDICA_CPU_RTM;
  if (has(basic, HYPERVISOR)) features |= PUDICA_CPU_HYPERVISOR;
  return features;
}

static const struct {
  const char *name;
  uint32_t features;
} engines[] = {
    [PUDICA_ENGINE_PORTABLE] = {"portable", PUDICA_CPU_AES},
    [PUDICA_ENGINE_AVX512] = {"avx512", PUDICA_CPU_AES | PUDICA_CPU_AVX512},
    [PUDICA_ENGINE_AVX2] = {"avx2", PUDICA_CPU_AES | PUDICA_CPU_ADX | PUDICA_CPU_AVX2},
};

const char *pudica_engine_name(uint32_t engine) {
  return engine < COUNT_OF(engines) ? engines[engine].name : NULL;
}

bool pudica_engine_runs(uint32_t engine, uint32_t features) {
  return pudica_engine_name(engine) && has(features, engines[engine].features);
}

uint32_t pudica_best_engine(uint32_t features) {
  if (pudica_engine_runs(PUDICA_ENGINE_AVX512, features)) return PUDICA_ENGINE_AVX512;
  if (pudica_engine_runs(PUDICA_ENGINE_AVX2, features)) return PUDICA_ENGINE_AVX2;
  return PUDICA_ENGINE_PORTABLE;
}
