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
file(GLOB program_sources CONFIGURE_DEPENDS bpf/*.c bpf/*.h)
pkg_get_variable(libbpf_include libbpf includedir)
add_custom_command(
  OUTPUT ${programs}
  COMMAND ${PAGEIN_CLANG} -target bpf -mcpu=v3 -O2 -g -ffreestanding -idirafter ${libbpf_include}
          -Wall -Wextra $<$<BOOL:${PAGEIN_WERROR}>:-Werror>
          -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=
          -c ${CMAKE_CURRENT_SOURCE_DIR}/bpf/programs.c -o ${programs}
  DEPENDS ${program_sources}
  COMMAND_EXPAND_LISTS)
set_source_files_properties(loader.c PROPERTIES OBJECT_DEPENDS ${programs}
                                                COMPILE_DEFINITIONS PROBE_PROGRAMS="${programs}")

# Never built: it gives clang-tidy a command without the sanitizers, which eBPF does not have.
add_library(pagein_programs_lint OBJECT EXCLUDE_FROM_ALL bpf/programs.c)
target_compile_options(pagein_programs_lint PRIVATE -g -Wno-missing-prototypes)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(pagein_probe STATIC ${sources} ${programs})
set_source_files_properties(${programs} PROPERTIES HEADER_FILE_ONLY ON EXTERNAL_OBJECT OFF)
target_include_directories(pagein_probe PUBLIC .)
target_link_libraries(pagein_probe PUBLIC pagein_stream pagein_symbols PkgConfig::LIBBPF)
add_executable(pagein-probe main.c)
target_link_libraries(pagein-probe PRIVATE pagein_probe)
install(TARGETS pagein-probe DESTINATION bin)
