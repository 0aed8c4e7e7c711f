daemon_sources += files('config.c', 'ini.c', 'reload.c', 'systemd.c', 'watchdog.c')
daemon_dependencies += [dependency('inih'), dependency('libsystemd')]
