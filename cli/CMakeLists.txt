pagein_require(NCURSES libncurses-dev ncursesw)

# Each FOLDER/cmd_NAME.c defines the subcommand cli_NAME.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(FILTER sources EXCLUDE REGEX "^front/")
foreach(source ${sources})
  if(source MATCHES "/cmd_(.*)\\.c$")
    list(APPEND commands "COMMAND(cli_${CMAKE_MATCH_1})\n")
  endif()
endforeach()
list(SORT commands)
list(JOIN commands "" commands)
file(CONFIGURE OUTPUT commands.inc CONTENT "${commands}")

add_executable(pagein ${sources})
target_include_directories(pagein PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_target_properties(pagein PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                        ${PROJECT_BINARY_DIR}/${PAGEIN_LIBEXEC})
target_link_libraries(pagein PRIVATE pagein_import pagein_export pagein_bundle pagein_clickhouse
                                     pagein_producer PkgConfig::NCURSES)
install(TARGETS pagein DESTINATION ${PAGEIN_LIBEXEC})

add_subdirectory(front)
