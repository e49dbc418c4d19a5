pudica_library(pudica_store_tree PUBLIC pudica_store_core)
# Where it inlines the tree's recursion, GCC 14 mixes up the two halves of a Result.
target_compile_options(pudica_store_tree PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-free-nonheap-object>)
