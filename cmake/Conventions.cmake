# The flags, layout and helpers that every folder shares.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the installed tree's shape, so programs find each other the same way in both.
set(PAGEIN_LIBEXEC libexec/pagein)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
                    $<$<BOOL:${PAGEIN_WERROR}>:-Werror>)
add_compile_definitions(PAGEIN_VERSION="${PROJECT_VERSION}" PAGEIN_LIBEXEC="${PAGEIN_LIBEXEC}")

# Every include is spelled from the root of the tree, and checked against the table of folders.
include(Folders)
include_directories(${PROJECT_SOURCE_DIR})
add_custom_target(check-includes ALL
                  COMMAND ${CMAKE_COMMAND} -P cmake/CheckIncludes.cmake
                  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

find_package(PkgConfig REQUIRED)

# pagein_require(TARGET PACKAGE MODULE...) finds pkg-config modules as PkgConfig::TARGET.
function(pagein_require target package)
  pkg_check_modules(${target} QUIET IMPORTED_TARGET GLOBAL ${ARGN})
  if(NOT ${target}_FOUND)
    message(FATAL_ERROR "Cannot find ${ARGN}. On Debian, install ${package}, or run scripts/setup.")
  endif()
endfunction()

pagein_require(GLIB libglib2.0-dev glib-2.0>=2.68)

# For all code that runs on a libc, which is all but the Valgrind tool and the eBPF programs.
add_library(pagein_hosted INTERFACE)
target_compile_definitions(pagein_hosted INTERFACE _GNU_SOURCE)
target_link_libraries(pagein_hosted INTERFACE PkgConfig::GLIB m)
target_link_options(pagein_hosted INTERFACE LINKER:--as-needed)
if(PAGEIN_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(pagein_hosted INTERFACE ${sanitizers})
  target_link_options(pagein_hosted INTERFACE ${sanitizers})
endif()

# pagein_library(LIBRARY...) makes the sources in and below the current folder into the target
# pagein_FOLDER. That links to the folders that Folders.cmake lets it use, and to each LIBRARY.
function(pagein_library)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  get_filename_component(name ${folder} NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
  file(GLOB inner_lists RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
  foreach(inner_list ${inner_lists})
    get_filename_component(inner ${inner_list} DIRECTORY)
    add_subdirectory(${inner})
    list(FILTER sources EXCLUDE REGEX "^${inner}/")
  endforeach()
  pagein_uses(${folder} uses)
  list(TRANSFORM uses REPLACE ".*/" pagein_)
  add_library(pagein_${name} STATIC EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(pagein_${name} PUBLIC pagein_hosted ${uses} ${ARGN})
endfunction()

# pagein_folder(FOLDER OPTION) builds a folder that can be switched off. What it installs is the
# component that the option names: "cli" for PAGEIN_CLI.
function(pagein_folder folder option)
  string(REPLACE PAGEIN_ "" component ${option})
  string(TOLOWER ${component} CMAKE_INSTALL_DEFAULT_COMPONENT_NAME)
  if(${option} AND EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endfunction()
