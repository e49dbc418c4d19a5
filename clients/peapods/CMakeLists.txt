# pudica-cc needs Clang and LLVM, and nothing else does. Without them this folder builds nothing.
find_program(PEAPODS_CLANG clang-22)
find_path(PEAPODS_LLVM_HEADERS llvm/Plugins/PassPlugin.h PATHS /usr/lib/llvm-22/include NO_DEFAULT_PATH)
find_path(PEAPODS_CLANG_HEADERS clang/Sema/Sema.h PATHS /usr/lib/llvm-22/include NO_DEFAULT_PATH)
find_library(PEAPODS_LLVM LLVM-22)
if(NOT (PEAPODS_CLANG AND PEAPODS_CLANG_HEADERS AND PEAPODS_LLVM_HEADERS AND PEAPODS_LLVM))
  message(NOTICE "pudica-cc is not built: it needs `deploy/install-dependencies pods`")
  return()
endif()
# Clang cannot load a plugin that a sanitizer has instrumented.
if(PUDICA_SANITIZE)
  return()
endif()

# The build tree is laid out like an installed one, where pudica-cc finds its parts beside itself.
set(home lib/pudica-cc)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME compiler)
include_directories(${PROJECT_SOURCE_DIR}/clients)

add_library(peapods_llvm INTERFACE)
target_include_directories(peapods_llvm SYSTEM INTERFACE ${PEAPODS_LLVM_HEADERS})
target_link_libraries(peapods_llvm INTERFACE ${PEAPODS_LLVM})

foreach(folder runtime module facts compiler linker)
  add_subdirectory(${folder})
endforeach()

configure_file(pudica-cc ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/pudica-cc COPYONLY)
foreach(header include/pudica/pod.h include/pudica/pod_unprotected.h)
  configure_file(${header} ${PROJECT_BINARY_DIR}/${home}/${header} COPYONLY)
endforeach()
install(PROGRAMS pudica-cc TYPE BIN)
install(DIRECTORY include DESTINATION ${home})
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/pudica-cc)
install(FILES ${PROJECT_SOURCE_DIR}/docs/guide/pods.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/pudica-cc/guide)
install(FILES ${PROJECT_SOURCE_DIR}/docs/reference/pods.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/pudica-cc/reference)
install(FILES ${PROJECT_SOURCE_DIR}/deploy/manual/pudica-cc.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

add_custom_target(pudica-cc ALL)
add_dependencies(pudica-cc pudica-pod pudica-pod-static peapods_module peapods peapods_linker)
add_dependencies(installables pudica-cc)
