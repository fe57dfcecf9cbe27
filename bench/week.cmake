add_executable(week_run week_run.c)
target_link_libraries(week_run PRIVATE pagein_producer)
