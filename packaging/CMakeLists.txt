# Man pages and completions are made from the same option tables as --help, so they cannot fall behind it.
file(GLOB sources CONFIGURE_DEPENDS manual/*.c)
file(GLOB prose CONFIGURE_DEPENDS man/*.roff)
add_executable(make-manual EXCLUDE_FROM_ALL ${sources})
target_link_libraries(make-manual PRIVATE pagein_base)
set_target_properties(make-manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# pagein_manual(COMPONENT TARGET PROGRAM) describes PROGRAM, which TARGET builds.
function(pagein_manual component target program)
  if(NOT TARGET ${target} OR CMAKE_CROSSCOMPILING)
    return()
  endif()
  set(share ${CMAKE_CURRENT_BINARY_DIR}/${component})
  add_custom_command(
    OUTPUT ${share}.stamp
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}
    COMMAND make-manual ${CMAKE_CURRENT_SOURCE_DIR} ${share} ${program}
    COMMAND ${CMAKE_COMMAND} -E touch ${share}.stamp
    DEPENDS make-manual ${target} completion.bash ${prose}
    COMMENT "Making the manual of ${target}"
    VERBATIM)
  add_custom_target(manual-${component} ALL DEPENDS ${share}.stamp)
  install(DIRECTORY ${share}/ DESTINATION share COMPONENT ${component})
endfunction()

pagein_manual(agent pagein-amd64-linux valgrind)
pagein_manual(probe pagein-probe $<TARGET_FILE:pagein-probe>)
pagein_manual(collector pagein-collector $<TARGET_FILE:pagein-collector>)
pagein_manual(viewer pagein-viewer $<TARGET_FILE:pagein-viewer>)
pagein_manual(cli pagein $<TARGET_FILE:pagein>)

if(TARGET pagein-probe)
  install(FILES pagein-probe.service DESTINATION lib/systemd/system COMPONENT probe)
endif()
if(TARGET pagein)
  install(FILES ../README.md DESTINATION share/doc/pagein COMPONENT cli)
  install(DIRECTORY ../docs DESTINATION share/doc/pagein COMPONENT cli)
endif()
