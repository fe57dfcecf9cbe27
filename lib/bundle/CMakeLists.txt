# It loads libarchive when that is first needed, and so takes only its headers.
pagein_require(ARCHIVE libarchive-dev libarchive>=3.4)
pagein_require(JANSSON libjansson-dev jansson)
pagein_library(PkgConfig::JANSSON)
target_include_directories(pagein_bundle SYSTEM PRIVATE ${ARCHIVE_INCLUDE_DIRS})
