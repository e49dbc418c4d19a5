/* pudica-cc links this last into each executable and shared library, to show it to the runtime. */
#include "peapods/runtime/abi.h"

/* Names a symbol that must be this module's own. GCC drops the visibility of a renamed one. */
#define OWN(symbol) \
  __asm__(symbol);  \
  __asm__(".hidden " symbol)

/* Two empty pieces end the secrets: one marks where they stop, and one gives them whole pages. */
__asm__(".pushsection " PUDICA_SECRETS_SECTION
        ", \"awR\", @progbits, unique, 1\n"
        ".balign 16\n"
        "pudica_secrets_end:\n"
        ".section " PUDICA_SECRETS_SECTION
        ", \"awR\", @progbits, unique, 2\n"
        ".balign 4096\n"
        ".section " PUDICA_PAIRS_SECTION
        ", \"awR\", @progbits\n"
        ".section " PUDICA_SPLIT_PAIRS_SECTION
        ", \"awR\", @progbits\n"
        ".popsection");

extern const uint8_t module_begin[] OWN("__ehdr_start");
extern const uint8_t module_end[] OWN("_end");
extern uint8_t secrets[] OWN("__start_" PUDICA_SECRETS_SECTION);
extern uint8_t secrets_end[] OWN("pudica_secrets_end");
extern uint8_t secret_pages_end[] OWN("__stop_" PUDICA_SECRETS_SECTION);
extern const struct pudica_pod_pair pairs[] OWN("__start_" PUDICA_PAIRS_SECTION);
extern const struct pudica_pod_pair pairs_end[] OWN("__stop_" PUDICA_PAIRS_SECTION);
extern const struct pudica_pod_pair split_pairs[] OWN("__start_" PUDICA_SPLIT_PAIRS_SECTION);
extern const struct pudica_pod_pair split_pairs_end[] OWN("__stop_" PUDICA_SPLIT_PAIRS_SECTION);

/* Each object with a secret or a pod names this, so another linker fails with the way out. */
extern const struct pudica_pod_module module OWN("pods_must_be_linked_by_pudica_cc");
const struct pudica_pod_module module = {
    .begin = module_begin,
    .end = module_end,
    .secrets = secrets,
    .secrets_end = secrets_end,
    .secret_pages_end = secret_pages_end,
    .pairs = {{pairs, pairs_end}, {split_pairs, split_pairs_end}},
};

static void register_module(void) { pudica_pod_register(&module); }

/* Before any constructor that a program may ask for, since that could call a pod. */
__attribute__((used,
               section(".init_array.00001"))) static void (*registration)(void) = register_module;
