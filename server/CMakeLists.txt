pagein_require(LIBEVENT libevent-dev libevent libevent_openssl)
pagein_require(SQLITE libsqlite3-dev sqlite3>=3.35)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(pagein-collector ${sources})
target_link_libraries(pagein-collector PRIVATE pagein_net pagein_clickhouse PkgConfig::LIBEVENT
                                               PkgConfig::SQLITE)
install(TARGETS pagein-collector DESTINATION bin)
install(FILES ../packaging/pagein-collector.service DESTINATION lib/systemd/system)
install(FILES ../packaging/pagein-collector.sysusers DESTINATION lib/sysusers.d
        RENAME pagein-collector.conf)
