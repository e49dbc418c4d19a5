pkg_check_modules(LIBCRYPTO REQUIRED libcrypto)
find_path(NSS_PARENT_DIR nss/pkcs11f.h REQUIRED)
find_path(NSPR_INCLUDE_DIR prtypes.h PATH_SUFFIXES nspr nspr4 REQUIRED)

add_library(pudica_pkcs11_headers INTERFACE)
target_include_directories(pudica_pkcs11_headers SYSTEM INTERFACE ${NSS_PARENT_DIR} ${NSPR_INCLUDE_DIR})

add_subdirectory(rpc)
add_subdirectory(token)
add_subdirectory(entry)

# The module has a private copy of OpenSSL. With the host's, it would meet the host's default
# engine, which may be this very module, and would lose its state when the host cleans up.
find_library(STATIC_SSL libssl.a REQUIRED)
find_library(STATIC_CRYPTO libcrypto.a REQUIRED)
list(REMOVE_ITEM LIBCRYPTO_STATIC_LIBRARIES crypto)

add_library(pudica-pkcs11 MODULE)
set_target_properties(pudica-pkcs11 PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# OpenSSL's archives follow every library that calls them, and come before the shared OpenSSL that
# pudica_base brings, which --as-needed then drops.
target_link_libraries(
  pudica-pkcs11
  PRIVATE pudica_pkcs11_entry pudica_pkcs11_token pudica_pkcs11_rpc pudica_http2 pudica_client_common
          pudica_envelope pudica_key_types pudica_secrets pudica_base ${STATIC_SSL} ${STATIC_CRYPTO}
          ${LIBCRYPTO_STATIC_LIBRARIES})
# nodelete: exit and fork handlers, the host's and the module's, may run after dlclose.
# Bsymbolic: the function lists must not pick up another module's C_ functions.
target_link_options(
  pudica-pkcs11 PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic)

install(TARGETS pudica-pkcs11 LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkcs11 COMPONENT clients)
install(FILES pudica.module DESTINATION ${CMAKE_INSTALL_DATADIR}/p11-kit/modules COMPONENT clients)
