pkg_check_modules(TOML REQUIRED IMPORTED_TARGET GLOBAL tomlplusplus)

pudica_library(pudica_config PUBLIC pudica_policy PRIVATE PkgConfig::TOML)
