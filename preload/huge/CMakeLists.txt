include(../common/Preload.cmake)

# The command checks the first program as the library checks the later ones.
target_sources(pagein PRIVATE ${launch_sources})

if(NOT PAGEIN_HAS_GLIBC_2_35)
  message(STATUS "No library for `pagein huge run`: it needs glibc 2.35")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c ${common}/*.c)
pagein_preload(pagein huge x86_64 ${sources})
if(has_multilib)
  pagein_preload(pagein huge i686 ${sources})
else()
  message(STATUS "No huge pages for 32-bit programs: they need gcc-multilib")
endif()
