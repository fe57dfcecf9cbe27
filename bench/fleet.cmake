add_executable(fleet_runs fleet_runs.c)
target_link_libraries(fleet_runs PRIVATE pagein_producer)
