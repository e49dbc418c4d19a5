// SPDX-License-Identifier: MIT
/* The curves, from NIST SP 800-186 and, for secp256k1, from SEC 2. */
#include "curve_tables.h"

CURVE_TABLES(p256_tables, PUDICA_SHAPE_P256, 32, 6);

static const struct curve p256 = {
    .size = 32,
    .p = {0xffffffffffffffff, 0x00000000ffffffff, 0x0000000000000000, 0xffffffff00000001},
    .n = {0xf3b9cac2fc632551, 0xbce6faada7179e84, 0xffffffffffffffff, 0xffffffff00000000},
    .gx = {0xf4a13945d898c296, 0x77037d812deb33a0, 0xf8bce6e563a440f2, 0x6b17d1f2e12c4247},
    .gy = {0xcbb6406837bf51f5, 0x2bce33576b315ece, 0x8ee7eb4a7c0f9e16, 0x4fe342e2fe1a7f9b},
    .equation =
        {
            .a = {0xfffffffffffffffc, 0x00000000ffffffff, 0x0000000000000000, 0xffffffff00000001},
            .b = {0x3bce3c3e27d2604b, 0x651d06b0cc53b0f6, 0xb3ebbd55769886bc, 0x5ac635d8aa3a93e7},
        },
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

CURVE_TABLES(p384_tables, PUDICA_SHAPE_P384, 48, 5);

static const struct curve p384 = {
    .size = 48,
    .p = {0x00000000ffffffff, 0xffffffff00000000, 0xfffffffffffffffe, 0xffffffffffffffff,
          0xffffffffffffffff, 0xffffffffffffffff},
    .n = {0xecec196accc52973, 0x581a0db248b0a77a, 0xc7634d81f4372ddf, 0xffffffffffffffff,
          0xffffffffffffffff, 0xffffffffffffffff},
    .gx = {0x3a545e3872760ab7, 0x5502f25dbf55296c, 0x59f741e082542a38, 0x6e1d3b628ba79b98,
           0x8eb1c71ef320ad74, 0xaa87ca22be8b0537},
    .gy = {0x7a431d7c90ea0e5f, 0x0a60b1ce1d7e819d, 0xe9da3113b5f0b8c0, 0xf8f41dbd289a147c,
           0x5d9e98bf9292dc29, 0x3617de4a96262c6f},
    .equation =
        {
            .a = {0x00000000fffffffc, 0xffffffff00000000, 0xfffffffffffffffe, 0xffffffffffffffff,
                  0xffffffffffffffff, 0xffffffffffffffff},
            .b = {0x2a85c8edd3ec2aef, 0xc656398d8a2ed19d, 0x0314088f5013875a, 0x181d9c6efe814112,
                  0x988e056be3f82d19, 0xb3312fa7e23ee7e4},
        },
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

CURVE_TABLES(p521_tables, PUDICA_SHAPE_P521, 66, 5);

static const struct curve p521 = {
    .size = 66,
    .p = {0xffffffffffffffff, 0xffffffffffffffff, 0xffffffffffffffff, 0xffffffffffffffff,
          0xffffffffffffffff, 0xffffffffffffffff, 0xffffffffffffffff, 0xffffffffffffffff,
          0x00000000000001ff},
    .n = {0xbb6fb71e91386409, 0x3bb5c9b8899c47ae, 0x7fcc0148f709a5d0, 0x51868783bf2f966b,
          0xfffffffffffffffa, 0xffffffffffffffff, 0xffffffffffffffff, 0xffffffffffffffff,
          0x00000000000001ff},
    .gx = {0xf97e7e31c2e5bd66, 0x3348b3c1856a429b, 0xfe1dc127a2ffa8de, 0xa14b5e77efe75928,
           0xf828af606b4d3dba, 0x9c648139053fb521, 0x9e3ecb662395b442, 0x858e06b70404e9cd,
           0x00000000000000c6},
    .gy = {0x88be94769fd16650, 0x353c7086a272c240, 0xc550b9013fad0761, 0x97ee72995ef42640,
           0x17afbd17273e662c, 0x98f54449579b4468, 0x5c8a5fb42c7d1bd9, 0x39296a789a3bc004,
           0x0000000000000118},
    .equation =
        {
            .a = {0xfffffffffffffffc, 0xffffffffffffffff, 0xffffffffffffffff, 0xffffffffffffffff,
                  0xffffffffffffffff, 0xffffffffffffffff, 0xffffffffffffffff, 0xffffffffffffffff,
                  0x00000000000001ff},
            .b = {0xef451fd46b503f00, 0x3573df883d2c34f1, 0x1652c0bd3bb1bf07, 0x56193951ec7e937b,
                  0xb8b489918ef109e1, 0xa2da725b99b315f3, 0x929a21a0b68540ee, 0x953eb9618e1c9a1f,
                  0x0000000000000051},
        },
    .tables = &p521_tables,
};

const struct parameters pudica_p521 = {
    .constants = &p521,
    .known_answers =
        {
            {.name = "P-521 key generation",
             .operation = PUDICA_GENERATE,
             .folded = "\x03\xa8\xc7\xf1\x7e\x99\x65\x44\x25\x7a\x56\x3d\x4b\x1e\x6e\xe0"},
            {.name = "P-521 signature",
             .operation = PUDICA_ECDSA,
             .input_size = 66,
             .folded = "\xa3\xfd\x4e\xf2\xad\x9e\x90\x4e\x01\xe5\xa2\xee\x6d\x3b\x17\x96"},
        },
};

CURVE_TABLES(secp256k1_tables, PUDICA_SHAPE_SECP256K1, 32, 6);

static const struct curve secp256k1 = {
    .size = 32,
    .low_s = true,
    .p = {0xfffffffefffffc2f, 0xffffffffffffffff, 0xffffffffffffffff, 0xffffffffffffffff},
    .n = {0xbfd25e8cd0364141, 0xbaaedce6af48a03b, 0xfffffffffffffffe, 0xffffffffffffffff},
    .gx = {0x59f2815b16f81798, 0x029bfcdb2dce28d9, 0x55a06295ce870b07, 0x79be667ef9dcbbac},
    .gy = {0x9c47d08ffb10d4b8, 0xfd17b448a6855419, 0x5da4fbfc0e1108a8, 0x483ada7726a3c465},
    .equation =
        {
            .a = {0x0000000000000000},
            .b = {0x0000000000000007},
        },
    .tables = &secp256k1_tables,
};

const struct parameters pudica_secp256k1 = {
    .constants = &secp256k1,
    .known_answers =
        {
            {.name = "secp256k1 key generation",
             .operation = PUDICA_GENERATE,
             .folded = "\x0b\x31\xf4\x71\xaf\xda\xac\x56\xd5\xf2\x06\xdf\x77\x0e\xb9\x07"},
            {.name = "secp256k1 signature",
             .operation = PUDICA_ECDSA,
             .input_size = 32,
             .folded = "\x6e\x3f\x01\x49\x46\x48\xe8\x3a\x12\x95\xb7\x8a\x38\x0c\xad\x53"},
        },
};

CURVE_TABLES(ed25519_tables, PUDICA_SHAPE_ED25519, 32, 6);

/* The curve that the standard calls W-25519, and the way from it to Edwards25519. */
static const struct curve ed25519 = {
    .size = 32,
    .p = {0xffffffffffffffed, 0xffffffffffffffff, 0xffffffffffffffff, 0x7fffffffffffffff},
    .n = {0x5812631a5cf5d3ed, 0x14def9dea2f79cd6, 0x0000000000000000, 0x1000000000000000},
    .gx = {0xaaaaaaaaaaad245a, 0xaaaaaaaaaaaaaaaa, 0xaaaaaaaaaaaaaaaa, 0x2aaaaaaaaaaaaaaa},
    .gy = {0x29e9c5a27eced3d9, 0x923d4d7e6d7c61b2, 0xe01edd2c7748d14c, 0x20ae19a1b8a086b4},
    .equation =
        {
            .a = {0xaaaaaa984914a144, 0xaaaaaaaaaaaaaaaa, 0xaaaaaaaaaaaaaaaa, 0x2aaaaaaaaaaaaaaa},
            .b = {0x260b5e9c7710c864, 0xed097b425ed097b4, 0x097b425ed097b425, 0x7b425ed097b425ed},
            .d = {0x75eb4dca135978a3, 0x00700a4d4141d8ab, 0x8cc740797779e898, 0x52036cee2b6ffe73},
            .shift = {0xaaaaaaaaaaad2451, 0xaaaaaaaaaaaaaaaa, 0xaaaaaaaaaaaaaaaa,
                      0x2aaaaaaaaaaaaaaa},
            .scale = {0x3391fb5500ba81e7, 0x3a5e2c2eb482e57d, 0x2d84f723fc03b081,
                      0x70d9120b9f5ff944},
        },
    .tables = &ed25519_tables,
};

const struct parameters pudica_ed25519 = {
    .constants = &ed25519,
    .known_answers =
        {
            {.name = "Ed25519 key generation",
             .operation = PUDICA_GENERATE,
             .folded = "\xeb\xdc\x6c\xde\xd7\xb5\x75\xdf\xbf\xef\x24\x71\x29\x55\x63\xbf"},
            {.name = "Ed25519 signature",
             .operation = PUDICA_EDDSA,
             .input_size = 200,
             .folded = "\x45\x4b\x7a\x1a\xbc\x1a\x1d\x70\xc9\x36\x23\x66\xdd\x4a\x5e\x10"},
        },
};
