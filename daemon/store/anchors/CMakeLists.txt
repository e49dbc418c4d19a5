pkg_check_modules(TSS REQUIRED IMPORTED_TARGET GLOBAL tss2-esys tss2-rc tss2-tctildr)

pudica_library(pudica_store_anchors PUBLIC pudica_store_core PRIVATE PkgConfig::TSS)
