daemon_sources += files(
  'budget.c', 'buffer.c', 'guard.c', 'memory.c', 'regions.c', 'residents.c',
)
