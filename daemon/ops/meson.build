daemon_sources += files(
  'config.c', 'http.c', 'metrics.c', 'prometheus.c', 'reload.c', 'systemd.c', 'vitals.c',
  'watchdog.c',
)
daemon_dependencies += [
  dependency('libsystemd'),
  dependency('libmicrohttpd').partial_dependency(compile_args: true), # http.c loads it
]
