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
add_compile_definitions(PAGEIN_VERSION="${PROJECT_VERSION}")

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
target_include_directories(pagein_hosted INTERFACE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(pagein_hosted INTERFACE PkgConfig::GLIB m)
target_link_options(pagein_hosted INTERFACE LINKER:--as-needed)
if(PAGEIN_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(pagein_hosted INTERFACE ${sanitizers})
  target_link_options(pagein_hosted INTERFACE ${sanitizers})
endif()

# pagein_library(NAME LIBRARY...) makes the current folder's sources into pagein_NAME.
function(pagein_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(pagein_${name} STATIC ${sources})
  target_link_libraries(pagein_${name} PUBLIC pagein_hosted ${ARGN})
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
