# What is installed beside the programs. Each component is one Debian package.
set(data ${CMAKE_INSTALL_DATADIR})

function(add_manual page program)
  add_custom_command(
    OUTPUT ${page}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual/generate $<TARGET_FILE:${program}>
            ${CMAKE_CURRENT_SOURCE_DIR}/manual/${page}.in ${page}
    DEPENDS ${program} manual/generate manual/${page}.in)
endfunction()
add_manual(pudica.1 pudica)
add_manual(pudicad.8 pudicad)
add_custom_target(installables ALL DEPENDS pudica.1 pudicad.8 pudica-pkcs11)

block()
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME clients)
  install(TARGETS pudica)
  install(FILES ../clients/common/client.toml DESTINATION ${data}/pudica)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pudica.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES completions/pudica.bash DESTINATION ${data}/bash-completion/completions
          RENAME pudica)
  install(FILES completions/pudica.zsh DESTINATION ${data}/zsh/vendor-completions RENAME _pudica)
endblock()

block()
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME daemon)
  install(TARGETS pudicad DESTINATION ${CMAKE_INSTALL_SBINDIR})
  install(PROGRAMS systemd/pudica-unattended TYPE SBIN)
  install(FILES systemd/pudicad.service systemd/pudica-unseal.service
          DESTINATION lib/systemd/system)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pudicad.8 manual/pudica-unattended.8
          DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
  install(FILES pudicad.toml DESTINATION ${data}/pudica)
  install(DIRECTORY grafana prometheus DESTINATION ${data}/pudica PATTERN *.test.yml EXCLUDE)
  install(DIRECTORY ../docs/ TYPE DOC)
endblock()

block()
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME module)
  set(source src/pudica-${PROJECT_VERSION})
  configure_file(../kernel-helper/dkms.conf.in dkms.conf @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/dkms.conf DESTINATION ${source})
  install(FILES sysctl.conf DESTINATION lib/sysctl.d RENAME 50-pudica.conf)
  install(DIRECTORY ../kernel-helper/ DESTINATION ${source}
          FILES_MATCHING REGEX "/([a-z_0-9]+\\.([ch]|mk)|[a-z_0-9]+\\.S|Kbuild|Makefile)$"
          PATTERN generator EXCLUDE)
endblock()
