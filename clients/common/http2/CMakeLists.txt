pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET GLOBAL libnghttp2)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

# Whoever links it adds libssl: the PKCS#11 module has a copy of its own.
pudica_library(pudica_http2 PUBLIC pudica_client_common PkgConfig::NGHTTP2)
target_include_directories(pudica_http2 SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
