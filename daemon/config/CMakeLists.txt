pkg_check_modules(TOML REQUIRED IMPORTED_TARGET GLOBAL tomlplusplus)

add_library(pudica_config STATIC access.cc config.cc file.cc flags.cc reloader.cc table.cc)
target_link_libraries(pudica_config PUBLIC pudica_policy PRIVATE PkgConfig::TOML)
