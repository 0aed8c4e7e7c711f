daemon_sources += files(
  'budget.c', 'buffer.c', 'memory.c', 'regions.c', 'residents.c',
)
