# SPDX-License-Identifier: MIT
# The engine's sources and flags. Kbuild includes this file, and CMakeLists.txt reads it.

# A transaction preloads the portable engine's code as one range, so these link in this order.
ENGINE_OBJECTS := portable/step.o portable/machine.o portable/bignum.o portable/invert.o
ENGINE_OBJECTS += portable/short.o portable/long.o portable/aes.o
ENGINE_OBJECTS += registers/machine.o master_key.o
ENGINE_OBJECTS += core.o cpu.o curves.o ecdsa.o geometry.o plan.o program.o request.o rsa.o run.o
ENGINE_OBJECTS += self_test.o

# Keys stay in vector registers across C code, which calls nothing foreign and stays in its range.
ENGINE_FLAGS := -O2 -ffreestanding -fno-builtin -mgeneral-regs-only -mno-red-zone
ENGINE_FLAGS += -fno-stack-protector -fno-jump-tables
ENGINE_GCC_FLAGS := -fno-tree-loop-distribute-patterns -fno-reorder-blocks-and-partition
ENGINE_GCC_FLAGS += -fno-reorder-functions
