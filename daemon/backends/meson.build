daemon_sources += files(
  'plans.c', 'registry.c',
)
