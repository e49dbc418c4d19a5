add_library(pudica_doctor STATIC
  doctor/cpu_checks.cc doctor/diagnosis.cc doctor/host.cc doctor/kernel_checks.cc)
target_include_directories(pudica_doctor PUBLIC ${PROJECT_SOURCE_DIR}/clients)
target_link_libraries(pudica_doctor PUBLIC pudica_signer)

add_executable(pudica
  audit_commands.cc
  backup_commands.cc
  bench_command.cc
  ca/authority.cc
  ca/commands.cc
  ca/x509.cc
  certificate_commands.cc
  chain_commands.cc
  client.cc
  command.cc
  der_file.cc
  doctor/command.cc
  import_commands.cc
  key_commands.cc
  key_view.cc
  main.cc
  output.cc
  recovery_commands.cc
  seal_commands.cc
  secret_source.cc
  signature_sample.cc
  signing_commands.cc
  status_command.cc
  top/command.cc
  top/frame.cc
  top/rates.cc)
target_include_directories(pudica PRIVATE ${PROJECT_SOURCE_DIR}/clients)
target_link_libraries(pudica PRIVATE pudica_audit_format pudica_doctor
                                     pudica_client_common pudica_config
                                     pudica_key_files pudica_store_backup pudica_unseal pudica_grpc)
