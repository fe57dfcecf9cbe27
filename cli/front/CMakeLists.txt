# These two programs take only macros from GLib, and load nothing but libc.
file(GLOB runner CONFIGURE_DEPENDS ../prefetch/runner/*.c)
list(APPEND runner ${PROJECT_SOURCE_DIR}/lib/base/plan.c ${PROJECT_SOURCE_DIR}/lib/base/plan_reader.c)

add_executable(pagein-front front.c ${runner})
set_target_properties(pagein-front PROPERTIES OUTPUT_NAME pagein)
target_link_libraries(pagein-front PRIVATE pagein_hosted pthread)
install(TARGETS pagein-front DESTINATION bin)
add_dependencies(pagein pagein-front)

include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_LINK_OPTIONS -static)
check_c_source_compiles("int main(void) { return 0; }" PAGEIN_HAS_STATIC_LIBC)
if(NOT PAGEIN_HAS_STATIC_LIBC)
  message(STATUS "No plans in images: they need a static libc, such as glibc-static")
  return()
endif()

add_executable(pagein-prefetch prefetch_alone.c ${runner})
set_target_properties(pagein-prefetch PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                 ${PROJECT_BINARY_DIR}/${PAGEIN_LIBEXEC})
target_compile_definitions(pagein-prefetch PRIVATE _GNU_SOURCE)
target_include_directories(pagein-prefetch SYSTEM PRIVATE ${GLIB_INCLUDE_DIRS})
target_link_libraries(pagein-prefetch PRIVATE pthread)
target_link_options(pagein-prefetch PRIVATE -static)
install(TARGETS pagein-prefetch DESTINATION ${PAGEIN_LIBEXEC})
add_dependencies(pagein pagein-prefetch)
