pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET GLOBAL sqlite3)

pudica_library(pudica_store_backends PUBLIC pudica_store_core PRIVATE pudica_grpc PkgConfig::SQLITE)
