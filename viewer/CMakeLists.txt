pagein_require(GIO libglib2.0-dev gio-2.0)
pagein_require(GTK libgtk-3-dev gtk+-3.0>=3.22)

# What the window shows, apart from how it is drawn. It cannot reach GTK.
file(GLOB data_sources CONFIGURE_DEPENDS data/*.c data/memory/*.c)
add_library(pagein_viewer_data STATIC ${data_sources})
target_link_libraries(pagein_viewer_data PUBLIC pagein_import pagein_export PkgConfig::GIO)

# A library, so that the benchmark can time the very same window.
file(GLOB widget_sources CONFIGURE_DEPENDS *.c panels/*.c tabs/*.c tabs/memory/*.c widgets/*.c)
list(FILTER widget_sources EXCLUDE REGEX "/gtk_main\\.c$")
add_library(pagein_viewer STATIC ${widget_sources})
target_link_libraries(pagein_viewer PUBLIC pagein_viewer_data PkgConfig::GTK)

add_executable(pagein-viewer gtk_main.c)
target_link_libraries(pagein-viewer PRIVATE pagein_viewer)

set(packaging ${PROJECT_SOURCE_DIR}/packaging)
install(TARGETS pagein-viewer DESTINATION bin)
install(FILES ${packaging}/pagein-viewer.desktop DESTINATION share/applications)
install(FILES ${packaging}/pagein.svg DESTINATION share/icons/hicolor/scalable/apps)
install(FILES ${packaging}/pagein-mime.xml DESTINATION share/mime/packages RENAME pagein.xml)
