pagein_library()

add_custom_command(
  OUTPUT pprof.pb-c.c pprof.pb-c.h
  COMMAND ${PROTOC_C} --c_out=. -I${CMAKE_CURRENT_SOURCE_DIR} pprof.proto
  DEPENDS pprof.proto)
target_sources(pagein_export PRIVATE pprof.pb-c.c)
target_include_directories(pagein_export PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
