# A target of its own, so that the recorders need no libcurl.
pagein_require(CURL libcurl4-openssl-dev libcurl>=7.62)
pagein_library(clickhouse pagein_stream)
target_include_directories(pagein_clickhouse SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
