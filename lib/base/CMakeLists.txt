pagein_library(${CMAKE_DL_LIBS})
