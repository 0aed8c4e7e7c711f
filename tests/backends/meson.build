tensord_check = executable('tensord-check',
  'data.c', 'describe.c', 'main.c', 'reference.c', 'statistics.c', 'suite_acl.c', 'suite_edges.c',
  'suite_faults.c', 'suite_large.c', 'suite_random.c', 'timing.c', 'trial.c',
  dependencies: [host, jansson],
  install: true,
)
