pagein_require(PROTOBUF_C libprotobuf-c-dev libprotobuf-c)
find_program(PROTOC_C protoc-c)
if(NOT PROTOC_C)
  message(FATAL_ERROR "Cannot find protoc-c. On Debian, install protobuf-c-compiler.")
endif()

add_custom_command(
  OUTPUT pagein.pb-c.c pagein.pb-c.h
  COMMAND ${PROTOC_C} --c_out=. -I${CMAKE_CURRENT_SOURCE_DIR} pagein.proto
  DEPENDS pagein.proto)
add_library(pagein_proto STATIC pagein.pb-c.c)
target_include_directories(pagein_proto PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(pagein_proto PUBLIC pagein_hosted PkgConfig::PROTOBUF_C)

install(FILES pagein.proto DESTINATION share/pagein COMPONENT cli)
