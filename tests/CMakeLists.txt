# The tests lie in folders that mirror the tree. Each test_*.c is a cmocka program, and each test_*.py
# drives the built programs through pytest. Those in a folder full/ are slow, and have that label.
pagein_require(CMOCKA libcmocka-dev cmocka)
find_program(PAGEIN_PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(libraries pagein_import pagein_export pagein_producer)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
if(NOT TARGET pagein_viewer)
  list(FILTER unit_tests EXCLUDE REGEX "^viewer/")
endif()
foreach(source ${unit_tests})
  string(REGEX REPLACE "\\.c$" "" name ${source})
  string(REPLACE / _ program ${name})
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE ${libraries} PkgConfig::CMOCKA)
  if(source MATCHES "^viewer/")
    target_link_libraries(${program} PRIVATE pagein_viewer)
  endif()
  add_test(NAME ${name} COMMAND ${program})
endforeach()

# tools/*.c are programs on top of the libraries, for the Python tests to run.
file(GLOB tools CONFIGURE_DEPENDS tools/*.c)
foreach(source ${tools})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${libraries})
endforeach()

# fuzz/fuzz_*.c are libFuzzer targets. scripts/fuzz builds them, with clang, in a tree of its own;
# every other build only compiles them, to keep them in step.
option(PAGEIN_FUZZ "Link the fuzz targets" OFF)
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/fuzz_*.c)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  if(PAGEIN_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_link_libraries(${name} PRIVATE ${libraries})
endforeach()

file(GLOB_RECURSE suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(suite ${suites})
  string(REGEX REPLACE "\\.py$" "" name ${suite})
  add_test(NAME ${name} COMMAND ${PAGEIN_PYTHON} -B -m pytest ${suite}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT PAGEIN_BUILD=${PROJECT_BINARY_DIR}
                                          SKIP_RETURN_CODE 77 TIMEOUT 1200)
  if(suite MATCHES "/full/")
    set_tests_properties(${name} PROPERTIES LABELS full TIMEOUT 2400 COST 10)
  endif()
endforeach()

# The longest suites start first, so that none of them is left to run alone at the end.
set_tests_properties(packaging/full/test_packages probe/full/test_probe_guest
                     lib/analysis/full/test_incidents PROPERTIES COST 100)
