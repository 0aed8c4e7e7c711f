daemon_sources += files(
  'binding.c', 'layout.c', 'placement.c', 'request.c', 'scheduler.c',
)
