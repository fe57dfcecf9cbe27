pagein_require(VALGRIND valgrind valgrind>=3.19)
pkg_get_variable(valgrind_prefix valgrind prefix)
pkg_get_variable(valgrind_load_address valgrind valt_load_address)
find_path(VALGRIND_LIBEXEC vgpreload_core-amd64-linux.so NO_DEFAULT_PATH REQUIRED
          PATHS ${valgrind_prefix}/libexec/valgrind ${VALGRIND_LIBRARY_DIRS})
find_program(VALGRIND_PROGRAM valgrind HINTS ${valgrind_prefix}/bin REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PAGEIN_LIBEXEC})
file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

# Any change to the ring makes a new version, so nobody has to remember to count.
foreach(header ring.h ../lib/producer/file_uses/calls.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(SHA1 ${CMAKE_CURRENT_SOURCE_DIR}/${header} header_hash)
  string(SHA1 ring_hash "${ring_hash}${header_hash}")
endforeach()
string(SUBSTRING ${ring_hash} 0 16 ring_hash)
add_compile_definitions(RING_VERSION=0x${ring_hash}ULL)

file(GLOB sender_sources CONFIGURE_DEPENDS sender.c sender/*.c)
add_executable(pagein-sender ${sender_sources})
target_link_libraries(pagein-sender PRIVATE pagein_producer)
install(TARGETS pagein-sender DESTINATION ${PAGEIN_LIBEXEC})

# The core's functions that tool/private.h declares with PG_WRAPPED.
set(wrapped di_notify_mmap should_we_trace_this_child nuke_all_threads_except client_exit kill_self
            do_exec pre_exec_check resolve_filename mkstemp unlink gdbserver_report_signal do_syscall
            disp_run_translations)
list(TRANSFORM wrapped PREPEND vgPlain_)
list(APPEND wrapped vgModuleLocal_img_strcmp_c vgSysWrap_generic_sys_wait4_before
     vgSysWrap_generic_sys_waitpid_before vgSysWrap_linux_sys_waitid_before
     sanityCheckIRSB cprop_BB)
list(TRANSFORM wrapped PREPEND LINKER:--wrap= OUTPUT_VARIABLE wrap_options)
# These give a static executable the PT_DYNAMIC and the DT_DEBUG that tool/rendezvous.c fills in.
set(rendezvous LINKER:--no-dynamic-linker LINKER:--export-dynamic-symbol=_r_debug
               LINKER:--export-dynamic-symbol=_dl_debug_state)
file(GLOB_RECURSE tool_sources CONFIGURE_DEPENDS pg_main.c tool/*.c)

# Link-time optimisation joins a call to its function before the linker can wrap it. So in a core
# that was built that way, the members that define the wrapped functions are compiled here.
function(pagein_compile_wrapped arch machine_flag result)
  find_library(VALGRIND_CORE_${arch} coregrind-${arch}-linux PATHS ${VALGRIND_LIBRARY_DIRS}
               NO_DEFAULT_PATH REQUIRED)
  set(core ${VALGRIND_CORE_${arch}})
  file(STRINGS ${core} uses_lto REGEX "^\\.gnu\\.lto_" LIMIT_COUNT 1)
  if(NOT uses_lto)
    return()
  endif()
  execute_process(COMMAND ${CMAKE_NM} -A --defined-only ${core} OUTPUT_VARIABLE symbols ERROR_QUIET)
  list(JOIN wrapped "|" names)
  string(REGEX MATCHALL "[^:\n]+:[0-9a-f]+ T (${names})\n" members "${symbols}")
  list(TRANSFORM members REPLACE ":.*" "")
  list(REMOVE_DUPLICATES members)
  foreach(member ${members})
    add_custom_command(
      OUTPUT compiled-${member}
      COMMAND ${CMAKE_AR} x ${core} ${member}
      COMMAND ${CMAKE_C_COMPILER} ${machine_flag} -O2 -r -nostdlib -flinker-output=nolto-rel
              ${member} -o compiled-${member}
      DEPENDS ${core})
  endforeach()
  list(TRANSFORM members PREPEND compiled-)
  set(${result} ${members} PARENT_SCOPE)
endfunction()

function(pagein_tool arch machine_flag)
  set(tool pagein-${arch}-linux)
  pagein_compile_wrapped(${arch} ${machine_flag} core_objects)
  add_executable(${tool} ${tool_sources} ${core_objects})
  target_include_directories(${tool} SYSTEM PRIVATE ${VALGRIND_INCLUDE_DIRS}
                                                    ${VALGRIND_INCLUDE_DIRS}/..)
  target_compile_definitions(${tool} PRIVATE VGA_${arch}=1 VGO_linux=1 VGP_${arch}_linux=1
                                             VGPV_${arch}_linux_vanilla=1)
  target_compile_options(${tool} PRIVATE ${machine_flag} -O2 -ffreestanding -fno-stack-protector
                         -fno-strict-aliasing -fno-pie -fno-sanitize=all -U_FORTIFY_SOURCE)
  target_link_options(${tool} PRIVATE ${machine_flag} -static -no-pie -nodefaultlibs -nostartfiles
                      -fno-sanitize=all "SHELL:-u _start" LINKER:--build-id=none
                      LINKER:-Ttext-segment=${valgrind_load_address} ${wrap_options} ${rendezvous})
  target_link_directories(${tool} PRIVATE ${VALGRIND_LIBRARY_DIRS})
  target_link_libraries(${tool} PRIVATE coregrind-${arch}-linux vex-${arch}-linux gcc
                                        gcc-sup-${arch}-linux)
  install(TARGETS ${tool} DESTINATION ${PAGEIN_LIBEXEC})
  set(tools ${tools} ${tool} PARENT_SCOPE)
endfunction()

pagein_tool(amd64 -m64)
execute_process(COMMAND ${CMAKE_C_COMPILER} -m32 -print-libgcc-file-name
                OUTPUT_VARIABLE libgcc_32 ERROR_QUIET)
find_file(VALGRIND_CORE_X86 libcoregrind-x86-linux.a PATHS ${VALGRIND_LIBRARY_DIRS} NO_DEFAULT_PATH)
if(VALGRIND_CORE_X86 AND libgcc_32 MATCHES "/32/")
  pagein_tool(x86 -m32)
else()
  message(STATUS "No tool for 32-bit programs: it needs gcc-multilib, and Valgrind's x86 core")
endif()

# VALGRIND_LIB replaces Valgrind's own folder, so this one links to all that is in that.
file(GLOB valgrind_files ${VALGRIND_LIBEXEC}/*)
list(FILTER valgrind_files EXCLUDE REGEX "/pagein-[^/]*$")
foreach(target ${valgrind_files})
  get_filename_component(name ${target} NAME)
  file(CREATE_LINK ${target} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} SYMBOLIC)
  install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} DESTINATION ${PAGEIN_LIBEXEC})
endforeach()

# `pagein record` runs the Valgrind that the tool was built for, whichever is first on the PATH.
file(CREATE_LINK ${VALGRIND_PROGRAM} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/valgrind SYMBOLIC)
install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/valgrind DESTINATION ${PAGEIN_LIBEXEC})

install(FILES include/pagein.h DESTINATION include)
configure_file(${PROJECT_SOURCE_DIR}/cmake/RegisterTool.cmake.in RegisterTool.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/RegisterTool.cmake)
