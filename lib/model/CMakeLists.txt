pagein_library()
