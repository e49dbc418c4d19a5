foreach(folder core ca doctor softhsm bench keys approvals monitor store tls agent)
  add_subdirectory(${folder})
endforeach()

add_executable(pudica)
pudica_folder_sources(pudica)
target_link_libraries(pudica PRIVATE pudica_cli_doctor pudica_cli_keys pudica_cli_monitor
                                     pudica_cli_store pudica_cli_tls pudica_cli_agent
                                     pudica_cli_approvals)
