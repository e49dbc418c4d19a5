/* SPDX-License-Identifier: MIT */
/*
 * AES-256 for the portable engine. Keys live in XMM registers from call to call and never reach
 * memory, so the callers are compiled for general registers only. Sizes are multiples of 16.
 */
#ifndef PUDICA_ENGINE_PORTABLE_AES_H
#define PUDICA_ENGINE_PORTABLE_AES_H

#include "../machine/core.h"

enum root { READING_ROOT, WRITING_ROOT };
/* The number of the KDF's first block of each. */
enum derived_key { CIPHER_KEY = 1, MAC_KEY = 3 };

/* Makes the master key, which the frame left as the writing root, the reading root too. */
void pudica_aes_begin(void);

/* These set the current key, which the calls below them use. */
void pudica_aes_derive(const struct sealing *sealing, enum root root, enum derived_key which);
void pudica_aes_use_checkpoint_key(void);

void pudica_aes_keep_checkpoint_key(void);

#ifdef PUDICA_PEAPODS
/* A pod's code may use every register, so its step's key waits in memory. No engine's key does. */
void pudica_aes_store_key(uint8_t key[32]);
void pudica_aes_load_key(const uint8_t key[32]);
#endif

/* Counter mode, from the block le64(counter) | be64(first_block); the last is below 256. */
void pudica_aes_ctr(void *out, const void *in, size_t size, uint64_t counter, uint32_t first_block);

/* The tag follows a message of at least 32 bytes. The right tag for a wrong one is never stored. */
void pudica_aes_append_tag(uint8_t *message, size_t size);
bool pudica_aes_tag_matches(const uint8_t *message, size_t size);

bool pudica_aes_key_starts_with(const uint8_t check[PUDICA_TAG_SIZE]);

/* The writing root = the 32 bytes of a private part, decrypted. */
void pudica_aes_unseal_writing_root(const uint8_t *private_part);

/* The reading root = the transport key of z. */
void pudica_aes_extract_reading_root(const uint64_t z[PUDICA_KEM_SIZE / 8]);

#endif
