daemon_sources += files(
  'budget.c', 'buffer.c', 'copies.c', 'memory.c', 'regions.c', 'residents.c',
)
