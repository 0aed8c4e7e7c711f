daemon_sources += files('catalog.c', 'folder.c', 'invocation.c', 'loader.c', 'shelf.c')
daemon_dependencies += models
