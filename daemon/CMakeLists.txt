# One static library for each folder. tests/layout/layers.py says which may include which.
foreach(folder shared signer store keys observe policy api config unseal admin)
  add_subdirectory(${folder})
endforeach()

pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)

add_executable(pudicad)
pudica_folder_sources(pudicad)
target_link_libraries(pudicad PRIVATE pudica_admin pudica_api pudica_config PkgConfig::SYSTEMD)
