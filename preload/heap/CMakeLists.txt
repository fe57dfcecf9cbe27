include(../common/Preload.cmake)

# The probe reads a process's tables with the same code as the library does.
target_sources(pagein_probe PRIVATE ${launch_sources} ${CMAKE_CURRENT_SOURCE_DIR}/reading.c)

if(NOT PAGEIN_HAS_GLIBC_2_35)
  message(STATUS "No library for `pagein-probe --heap`: it needs glibc 2.35")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/empty\\.c$")
pagein_preload(pagein-probe heap x86_64 ${sources} ${common}/exec.c ${common}/symbols.c)
# A private copy of the unwinder takes none of the program's locks, and loads no further library.
target_link_options(pagein-heap-x86_64 PRIVATE -static-libgcc)
target_compile_options(pagein-heap-x86_64 PRIVATE -ftls-model=initial-exec)
if(has_multilib)
  pagein_preload(pagein-probe heap i686 empty.c)
endif()
