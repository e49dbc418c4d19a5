add_executable(pudica
  bench_command.cc
  client.cc
  command.cc
  import_commands.cc
  key_commands.cc
  key_view.cc
  main.cc
  output.cc
  seal_commands.cc
  secret_source.cc
  signing_commands.cc
  status_command.cc)
target_include_directories(pudica PRIVATE ${PROJECT_SOURCE_DIR}/clients)
target_link_libraries(pudica PRIVATE pudica_client_config pudica_custody pudica_grpc)
install(TARGETS pudica)
