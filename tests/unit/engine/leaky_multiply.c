/* The control: a multiplication that branches on its secret operand and indexes a table with it. */
#include "engine/portable/bignum.h"

void leaky_multiply(uint64_t* out, const uint64_t* a, const uint64_t* b, const struct modulus* m);

static volatile uint8_t table[16];

void leaky_multiply(uint64_t* out, const uint64_t* a, const uint64_t* b, const struct modulus* m) {
  /* About as long as a final subtraction that is made only when needed. */
  for (int i = 0; a[0] & 1 && i < 64; i++) table[0] = 1;
  /* Parity can even out over a signature. A short operand, such as a small nonce, cannot. */
  for (int i = 0; a[m->limbs * 3 / 4] == 0 && i < 4096; i++) table[0] = 1;
  table[a[0] % 16] = 2;
  pudica_bignum_multiply(out, a, b, m);
}
