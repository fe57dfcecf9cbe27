# The sender writes the text format too, and must not depend on anything else here.
add_library(pagein_text STATIC text/line.c)
target_link_libraries(pagein_text PUBLIC pagein_stream pagein_symbols)

pagein_require(ARCHIVE libarchive-dev libarchive>=3.4)
pagein_require(JANSSON libjansson-dev jansson)
pagein_library(formats pagein_text pagein_analysis PkgConfig::JANSSON)
target_include_directories(pagein_formats SYSTEM PRIVATE ${ARCHIVE_INCLUDE_DIRS})

add_custom_command(
  OUTPUT pprof.pb-c.c pprof.pb-c.h
  COMMAND ${PROTOC_C} --c_out=. -I${CMAKE_CURRENT_SOURCE_DIR} pprof.proto
  DEPENDS pprof.proto)
target_sources(pagein_formats PRIVATE pprof.pb-c.c)
target_include_directories(pagein_formats PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
