# The engine's parts are compiled again, as position-independent code.
set(engine ${PROJECT_SOURCE_DIR}/kernel-helper/engine)
file(GLOB sources CONFIGURE_DEPENDS *.c *.S)
add_library(
  peapods_runtime OBJECT ${sources} ${PROJECT_SOURCE_DIR}/daemon/shared/key_thread/key_thread.c
  ${engine}/attempt.c ${engine}/cpu.c ${engine}/machine/master_key.S ${engine}/machine/sealing.c
  ${engine}/machine/sha512.c ${engine}/portable/aes.S)
target_include_directories(peapods_runtime PRIVATE ../include ${PROJECT_SOURCE_DIR}/daemon
                                                   ${PROJECT_SOURCE_DIR}/kernel-helper)
target_compile_definitions(peapods_runtime PRIVATE _GNU_SOURCE __PUDICA_CC__ PUDICA_PEAPODS)
# Optimised in every kind of build, since STACK_SLACK counts on small frames.
target_compile_options(peapods_runtime PRIVATE ${PUDICA_KEY_THREAD_FLAGS} -O2 -mno-red-zone
                                               -fcf-protection=none -ffunction-sections)

add_library(pudica-pod SHARED $<TARGET_OBJECTS:peapods_runtime>)
set_target_properties(pudica-pod PROPERTIES SOVERSION 1 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(pudica-pod PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                       LINKER:-z,nodelete LINKER:-z,defs)

add_library(pudica-pod-static STATIC $<TARGET_OBJECTS:peapods_runtime>)
set_target_properties(pudica-pod-static PROPERTIES OUTPUT_NAME pudica-pod
                      ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

install(TARGETS pudica-pod LIBRARY DESTINATION lib COMPONENT pod-runtime NAMELINK_COMPONENT compiler)
install(TARGETS pudica-pod-static ARCHIVE DESTINATION lib)
