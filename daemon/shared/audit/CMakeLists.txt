pkg_check_modules(COMPRESSION REQUIRED IMPORTED_TARGET GLOBAL liblzma libzstd zlib)

pudica_library(pudica_audit_format PUBLIC pudica_base PRIVATE PkgConfig::COMPRESSION)
