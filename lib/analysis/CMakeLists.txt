pagein_library(analysis pagein_model)
