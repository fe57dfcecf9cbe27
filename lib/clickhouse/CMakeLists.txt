# It loads libcurl when that is first needed, and so takes only its headers.
pagein_require(CURL libcurl4-openssl-dev libcurl>=7.62)
pagein_library()
target_include_directories(pagein_clickhouse SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
