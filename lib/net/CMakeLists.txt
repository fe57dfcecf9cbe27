pagein_require(OPENSSL libssl-dev openssl>=3.0)
pagein_library(PkgConfig::OPENSSL)
