pagein_require(NCURSES libncurses-dev ncursesw)

# Each cmd_NAME.c defines the subcommand cli_NAME.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
set(commands "")
foreach(source ${sources})
  if(source MATCHES "^cmd_(.*)\\.c$")
    string(APPEND commands "COMMAND(cli_${CMAKE_MATCH_1})\n")
  endif()
endforeach()
file(CONFIGURE OUTPUT commands.inc CONTENT "${commands}")

add_executable(pagein ${sources})
target_include_directories(pagein PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(pagein PRIVATE PAGEIN_LIBEXEC="${PAGEIN_LIBEXEC}")
target_link_libraries(pagein PRIVATE pagein_formats pagein_clickhouse PkgConfig::NCURSES)
install(TARGETS pagein DESTINATION bin)
