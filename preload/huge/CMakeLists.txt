# The command checks the first program as the library checks the later ones.
target_sources(pagein PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/obstacle.c)

include(CheckSymbolExists)
set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE)
check_symbol_exists(_dl_find_object dlfcn.h PAGEIN_HAS_GLIBC_2_35)
if(NOT PAGEIN_HAS_GLIBC_2_35)
  message(STATUS "No library for `pagein huge run`: it needs glibc 2.35")
  return()
endif()

# `pagein huge run` preloads huge/$PLATFORM/libpagein-huge.so, and each program's loader fills in
# its own platform. Unlike $LIB, those names are the same in every distribution.
set(folder ${PAGEIN_LIBEXEC}/huge)
file(GLOB sources CONFIGURE_DEPENDS *.c)

function(pagein_preload platform machine_flag)
  set(library pagein-huge-${platform})
  add_library(${library} MODULE ${sources})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME pagein-huge C_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}/${platform})
  target_compile_definitions(${library} PRIVATE _GNU_SOURCE)
  # Without -fno-builtin, the compiler may turn the inside of calloc() into a call of calloc().
  # Programs pass NULL for arguments that glibc declares to be never NULL, as in execl(path, NULL).
  target_compile_options(${library} PRIVATE ${machine_flag} -O2 -fno-builtin -fno-sanitize=all
                         -fno-delete-null-pointer-checks -U_FILE_OFFSET_BITS -U_TIME_BITS)
  target_link_options(${library} PRIVATE ${machine_flag} -fno-sanitize=all LINKER:-z,now,-z,defs)
  install(TARGETS ${library} DESTINATION ${folder}/${platform})
  add_dependencies(pagein ${library})

  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}/${platform})
  foreach(alias ${ARGN})
    file(CREATE_LINK ${platform} ${PROJECT_BINARY_DIR}/${folder}/${alias} SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/${folder}/${alias} DESTINATION ${folder})
  endforeach()
endfunction()

pagein_preload(x86_64 -m64 haswell xeon_phi)
execute_process(COMMAND ${CMAKE_C_COMPILER} -m32 -print-libgcc-file-name
                OUTPUT_VARIABLE libgcc_32 ERROR_QUIET)
if(libgcc_32 MATCHES "/32/")
  pagein_preload(i686 -m32 i386 i586)
else()
  message(STATUS "No huge pages for 32-bit programs: they need gcc-multilib")
endif()
