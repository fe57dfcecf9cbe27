# How a preloaded library is built and installed. A command gets NAME/$PLATFORM/libpagein-NAME.so,
# and each program's loader fills in its own platform. Unlike $LIB, those names are the same in
# every distribution.

include(CheckSymbolExists)
set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE)
check_symbol_exists(_dl_find_object dlfcn.h PAGEIN_HAS_GLIBC_2_35)

execute_process(COMMAND ${CMAKE_C_COMPILER} -m32 -print-libgcc-file-name
                OUTPUT_VARIABLE libgcc_32 ERROR_QUIET)
string(REGEX MATCH "/32/" has_multilib "${libgcc_32}")

set(common ${CMAKE_CURRENT_LIST_DIR})
set(launch_sources ${PROJECT_SOURCE_DIR}/preload/launch/environment.c ${common}/obstacle.c)
set(x86_64_flag -m64)
set(x86_64_aliases haswell xeon_phi)
set(i686_flag -m32)
set(i686_aliases i386 i586)

# pagein_preload(PROGRAM NAME PLATFORM SOURCE...) makes the target pagein-NAME-PLATFORM, which is
# built whenever PROGRAM is.
function(pagein_preload program name platform)
  set(folder ${PAGEIN_LIBEXEC}/${name})
  set(library pagein-${name}-${platform})
  add_library(${library} MODULE ${ARGN})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME pagein-${name} C_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}/${platform})
  target_compile_definitions(${library} PRIVATE _GNU_SOURCE)
  # Without -fno-builtin, the compiler may turn the inside of calloc() into a call of calloc().
  # Programs pass NULL for arguments that glibc declares to be never NULL, as in execl(path, NULL).
  target_compile_options(${library} PRIVATE ${${platform}_flag} -O2 -fno-builtin -fno-sanitize=all
                         -fno-delete-null-pointer-checks -U_FILE_OFFSET_BITS -U_TIME_BITS)
  target_link_options(${library} PRIVATE ${${platform}_flag} -fno-sanitize=all
                      LINKER:-z,now,-z,defs)
  install(TARGETS ${library} DESTINATION ${folder}/${platform})
  add_dependencies(${program} ${library})

  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}/${platform})
  foreach(alias ${${platform}_aliases})
    file(CREATE_LINK ${platform} ${PROJECT_BINARY_DIR}/${folder}/${alias} SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/${folder}/${alias} DESTINATION ${folder})
  endforeach()
endfunction()
