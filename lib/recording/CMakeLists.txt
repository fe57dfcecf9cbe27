pagein_require(ZSTD libzstd-dev libzstd)
pagein_require(ZLIB zlib1g-dev zlib)
pagein_require(OPENSSL libssl-dev openssl>=3.0)
pagein_library(stream pagein_proto PkgConfig::ZSTD PkgConfig::ZLIB PkgConfig::OPENSSL
               ${CMAKE_DL_LIBS})

if(PAGEIN_COLLECTOR OR PAGEIN_CLI)
  add_subdirectory(clickhouse)
endif()
