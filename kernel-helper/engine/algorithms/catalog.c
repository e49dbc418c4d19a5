// SPDX-License-Identifier: MIT
#include "catalog.h"

#define CHECK_ROW(shape, number, size, public_fields, private_fields, ...)                   \
  _Static_assert(                                                                            \
      (number) > 0 && (number) <= 255 && (size) % 16 == 0 && (size) <= PUDICA_FIELD_MAX &&   \
          HEADER_SIZE + (((public_fields) + (private_fields)) * (size)) + PUDICA_TAG_SIZE <= \
              PUDICA_RECORD_MAX,                                                             \
      #shape " fits a record");
PUDICA_KEY_TYPES(CHECK_ROW)

#define DEFINE_ROW(shape, number, size, public_fields, private_fields, purpose, algorithm, \
                   parameters)                                                             \
  {shape, size, PUDICA_PURPOSE_##purpose, &(algorithm), &(parameters)},
const struct key_type pudica_key_types[] = {PUDICA_KEY_TYPES(DEFINE_ROW){.shape = 0}};

const struct key_type *pudica_key_type_of(uint32_t shape) {
  for (const struct key_type *type = pudica_key_types; type->shape; type++)
    if (type->shape == shape) return type;
  return NULL;
}

const struct operation *pudica_operation_of(const struct key_type *type, uint32_t number) {
  for (const struct operation *const *each = type->algorithm->operations; *each; each++)
    if ((*each)->number == number) return *each;
  return NULL;
}

const struct operation *pudica_operation_of_any_type(uint32_t number) {
  const struct operation *found = NULL;

  for (const struct key_type *type = pudica_key_types; !found && type->shape; type++)
    found = pudica_operation_of(type, number);
  return found;
}
