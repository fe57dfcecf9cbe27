pkg_check_modules(LIBBPF QUIET IMPORTED_TARGET libbpf>=1.0)
find_program(PAGEIN_CLANG clang)
foreach(need "LIBBPF_FOUND;libbpf-dev" "PAGEIN_CLANG;clang")
  list(GET need 0 found)
  list(GET need 1 package)
  if(NOT ${found})
    message(FATAL_ERROR "pagein-probe needs the package ${package}. Install it, "
                        "or build without the probe: -DPAGEIN_PROBE=OFF")
  endif()
endforeach()

set(programs ${CMAKE_CURRENT_BINARY_DIR}/programs.o)
file(GLOB program_sources CONFIGURE_DEPENDS ebpf/bpf/*.c ebpf/bpf/*.h)
pkg_get_variable(libbpf_include libbpf includedir)
add_custom_command(
  OUTPUT ${programs}
  COMMAND ${PAGEIN_CLANG} -target bpf -mcpu=v3 -O2 -g -ffreestanding -idirafter ${libbpf_include}
          -I${PROJECT_SOURCE_DIR}
          -Wall -Wextra $<$<BOOL:${PAGEIN_WERROR}>:-Werror>
          -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
          -c ${CMAKE_CURRENT_SOURCE_DIR}/ebpf/bpf/programs.c -o ${programs}
  DEPENDS ${program_sources} ../lib/producer/file_uses/calls.h ../lib/symbols/unwind_rule.h
          ../lib/symbols/python_layout.h ../preload/heap/tables.h
  COMMAND_EXPAND_LISTS)
set_source_files_properties(ebpf/loader.c PROPERTIES OBJECT_DEPENDS ${programs}
                                                COMPILE_DEFINITIONS PROBE_PROGRAMS="${programs}")

# Never built: it gives clang-tidy a command without the sanitizers, which eBPF does not have.
add_library(pagein_programs_lint OBJECT EXCLUDE_FROM_ALL ebpf/bpf/programs.c)
target_compile_options(pagein_programs_lint PRIVATE -g -Wno-missing-prototypes)

file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
list(FILTER sources EXCLUDE REGEX "/probe/main\\.c$")
# A library, so that a benchmark can replace one of its files.
add_library(pagein_probe STATIC ${sources} ${programs})
set_source_files_properties(${programs} PROPERTIES HEADER_FILE_ONLY ON EXTERNAL_OBJECT OFF)
target_link_libraries(pagein_probe PUBLIC pagein_producer PkgConfig::LIBBPF)
add_executable(pagein-probe main.c)
target_link_libraries(pagein-probe PRIVATE pagein_probe)
install(TARGETS pagein-probe DESTINATION bin)
