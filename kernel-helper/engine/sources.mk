# SPDX-License-Identifier: MIT
# The engine's sources and flags. Kbuild includes this file, and CMakeLists.txt reads it.

# A transaction preloads the portable engine's code as one range, so these link in this order.
ENGINE_OBJECTS := portable/step.o portable/machine.o portable/bignum.o portable/invert.o
ENGINE_OBJECTS += portable/short.o portable/long.o portable/aes.o

# The order of the rest is free.
ENGINE_OBJECTS += portable/interpreter.o avx512/machine.o avx512/interpreter.o
ENGINE_OBJECTS += avx2/machine.o avx2/interpreter.o
ENGINE_OBJECTS += machine/geometry.o machine/master_key.o machine/offsets.o machine/plan.o
ENGINE_OBJECTS += machine/program.o machine/sealing.o machine/sha512.o
ENGINE_OBJECTS += algorithms/catalog.o algorithms/curve_tables.o algorithms/curves.o
ENGINE_OBJECTS += algorithms/ecdsa.o algorithms/eddsa.o algorithms/master_keys.o algorithms/points.o
ENGINE_OBJECTS += algorithms/primes.o algorithms/records.o algorithms/rsa.o algorithms/rsa_search.o
ENGINE_OBJECTS += attempt.o cpu.o engine.o request.o run.o self_test.o

# Keys stay in vector registers across C code, which calls nothing foreign and stays in its range.
ENGINE_FLAGS := -O2 -ffreestanding -fno-builtin -mgeneral-regs-only -mno-red-zone
ENGINE_FLAGS += -fno-stack-protector -fno-jump-tables
ENGINE_GCC_FLAGS := -fno-tree-loop-distribute-patterns -fno-reorder-blocks-and-partition
ENGINE_GCC_FLAGS += -fno-reorder-functions
