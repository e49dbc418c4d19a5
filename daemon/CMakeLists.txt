# One static library for each layer. A layer links only those after it in a request's way.
foreach(layer common signer store custody keys observe policy api config)
  add_subdirectory(${layer})
endforeach()

pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)

add_executable(pudicad main.cc node.cc systemd.cc)
target_link_libraries(pudicad PRIVATE pudica_api pudica_config pudica_control PkgConfig::SYSTEMD)
