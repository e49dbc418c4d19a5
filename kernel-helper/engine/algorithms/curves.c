// SPDX-License-Identifier: MIT
/* The curves that ECDSA runs on, from NIST SP 800-186. */
#include "curve_tables.h"

CURVE_TABLES(p256_tables, PUDICA_SHAPE_P256);

static const struct curve p256 = {
    .size = 32,
    .a = -3,
    .p = {0xffffffffffffffff, 0x00000000ffffffff, 0x0000000000000000, 0xffffffff00000001},
    .n = {0xf3b9cac2fc632551, 0xbce6faada7179e84, 0xffffffffffffffff, 0xffffffff00000000},
    .gx = {0xf4a13945d898c296, 0x77037d812deb33a0, 0xf8bce6e563a440f2, 0x6b17d1f2e12c4247},
    .gy = {0xcbb6406837bf51f5, 0x2bce33576b315ece, 0x8ee7eb4a7c0f9e16, 0x4fe342e2fe1a7f9b},
    .tables = &p256_tables,
};

const struct parameters pudica_p256 = {
    .constants = &p256,
    .known_answers =
        {
            {.name = "P-256 key generation",
             .operation = PUDICA_GENERATE,
             .folded = "\x68\x3a\x73\x41\xaa\xd7\xb4\x1e\x16\xa9\x6b\x01\x74\x8c\x08\x46"},
            {.name = "P-256 signature",
             .operation = PUDICA_ECDSA,
             .input_size = 32,
             .folded = "\x37\x92\x15\x53\xa1\xeb\xdd\xd3\x29\x0a\x02\x8e\xb1\xb9\x5b\xec"},
        },
};

CURVE_TABLES(p384_tables, PUDICA_SHAPE_P384);

static const struct curve p384 = {
    .size = 48,
    .a = -3,
    .p = {0x00000000ffffffff, 0xffffffff00000000, 0xfffffffffffffffe, 0xffffffffffffffff,
          0xffffffffffffffff, 0xffffffffffffffff},
    .n = {0xecec196accc52973, 0x581a0db248b0a77a, 0xc7634d81f4372ddf, 0xffffffffffffffff,
          0xffffffffffffffff, 0xffffffffffffffff},
    .gx = {0x3a545e3872760ab7, 0x5502f25dbf55296c, 0x59f741e082542a38, 0x6e1d3b628ba79b98,
           0x8eb1c71ef320ad74, 0xaa87ca22be8b0537},
    .gy = {0x7a431d7c90ea0e5f, 0x0a60b1ce1d7e819d, 0xe9da3113b5f0b8c0, 0xf8f41dbd289a147c,
           0x5d9e98bf9292dc29, 0x3617de4a96262c6f},
    .tables = &p384_tables,
};

const struct parameters pudica_p384 = {
    .constants = &p384,
    .known_answers =
        {
            {.name = "P-384 key generation",
             .operation = PUDICA_GENERATE,
             .folded = "\x5b\x5d\x1b\x72\x1d\x64\x99\x6c\xbd\xf8\x54\x67\x4e\x0a\x15\x48"},
            {.name = "P-384 signature",
             .operation = PUDICA_ECDSA,
             .input_size = 48,
             .folded = "\x53\xc3\x88\xaa\xb0\xfd\x8c\xb9\x24\x4b\x7e\xc4\x0d\x8d\xe6\x15"},
        },
};
