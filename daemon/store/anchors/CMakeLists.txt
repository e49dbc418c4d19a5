pkg_check_modules(TSS REQUIRED IMPORTED_TARGET GLOBAL tss2-esys tss2-rc tss2-tctildr)

add_library(pudica_store_anchors STATIC anchor.cc anchored_head.cc local_head.cc tpm_anchor.cc)
target_link_libraries(pudica_store_anchors PUBLIC pudica_store_core PRIVATE PkgConfig::TSS)
