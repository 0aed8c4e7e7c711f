daemon_sources += files('access.c', 'certificates.c', 'credentials.c', 'tokens.c')
daemon_dependencies += [dependency('libcrypto'), dependency('libssl')]
