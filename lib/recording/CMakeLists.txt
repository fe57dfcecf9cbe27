pagein_require(ZSTD libzstd-dev libzstd)
pagein_require(ZLIB zlib1g-dev zlib)
pagein_library(pagein_proto PkgConfig::ZSTD PkgConfig::ZLIB)
