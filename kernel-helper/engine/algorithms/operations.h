/* SPDX-License-Identifier: MIT */
/* What a job can ask for. key_types.h leads to the operations that each kind of key allows. */
#ifndef PUDICA_ENGINE_ALGORITHMS_OPERATIONS_H
#define PUDICA_ENGINE_ALGORITHMS_OPERATIONS_H

/* Numbers in `input` and `output` are big-endian. */
enum pudica_operation {
  /* key: an RSA signing key. input: m < n, as long as n. output: m^d mod n, as long as n. */
  PUDICA_RSA = 1,
  /* key: an EC signing key. input: the digest as a number. output: r and s. All as long as n. */
  PUDICA_ECDSA = 2,
  /*
   * input: one byte, the pudica_shape of a signing key; and optionally PUDICA_OCCASION_SIZE more,
   * which set the key apart from others if the random bytes repeat. output: a new key's record. Or,
   * if finding one takes more jobs, a ticket of PUDICA_TICKET_SIZE bytes, which is the next job's
   * input.
   */
  PUDICA_GENERATE = 3,
  /* key: the import key. input: an envelope. output: the record of the key that it carries. */
  PUDICA_UNWRAP = 4,
  /*
   * input: PUDICA_MAC_INPUT_SIZE bytes. output: their AES-256-CMAC under the MAC key of
   * derive(master key, PUDICA_LABEL_STORE_MAC, 16 zero bytes). If `key` is a next-master record,
   * that master key is used instead.
   */
  PUDICA_MAC = 5,
  /* key: a next-master record. input: a signing or import key. output: it, under the next key. */
  PUDICA_RESEAL = 6,
  /*
   * key: a next-master record. Puts that key in this CPU's or thread's registers and updates the
   * core's pudica_master_info. The host runs it once on every core.
   */
  PUDICA_SWITCH = 7,
  /*
   * key: as for PUDICA_MAC. input: its input, then a tag. No output; PUDICA_BAD_KEY if the tag is
   * wrong. Comparing outside would put the right tag for a forgery where a memory reader finds it.
   */
  PUDICA_CHECK_MAC = 8,
  /*
   * key: an EdDSA signing key. input: RFC 8032's flag for a prehashed message, the size of the
   * context in one byte, the context, and the message. With neither flag nor context it is the pure
   * scheme. output: the signature, as that RFC encodes it.
   */
  PUDICA_EDDSA = 9,
};

/* The longest input of PUDICA_EDDSA. All others fit PUDICA_INPUT_MAX. */
#define PUDICA_MESSAGE_MAX ((4 << 20) + 2 + 255)
#define PUDICA_MAC_INPUT_SIZE 64
#define PUDICA_OCCASION_SIZE 32
#define PUDICA_TICKET_SIZE 80 /* no record is this short */

#endif
