daemon_sources += files(
  'backend.c', 'errands.c', 'local.c', 'operands.c', 'plans.c', 'registry.c',
)
