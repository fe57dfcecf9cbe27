foreach(name collector_run collector_fleet)
  add_executable(${name} ${name}.c collector_workload.c)
  target_link_libraries(${name} PRIVATE pagein_model pagein_producer)
endforeach()
