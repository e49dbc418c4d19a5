pkg_check_modules(ARGON2 REQUIRED IMPORTED_TARGET GLOBAL libargon2)

pudica_library(pudica_unseal
  PUBLIC pudica_envelope pudica_store
  PRIVATE pudica_config pudica_proto pudica_store_backup PkgConfig::ARGON2)
