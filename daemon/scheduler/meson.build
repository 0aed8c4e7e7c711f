daemon_sources += files(
  'binding.c', 'fleet.c', 'lanes.c', 'layout.c', 'models.c', 'placement.c', 'request.c', 'route.c',
  'scheduler.c', 'step.c', 'trials.c',
)
