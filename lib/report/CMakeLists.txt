pagein_library()

# html/page.c embeds the page's style and script.
set(page ${CMAKE_CURRENT_SOURCE_DIR}/html/page)
set_source_files_properties(html/page.c PROPERTIES OBJECT_DEPENDS "${page}.css;${page}.js"
                                                   COMPILE_DEFINITIONS PG_PAGE_FILES="${page}")
