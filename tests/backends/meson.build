tensord_check = executable('tensord-check',
  'data.c', 'describe.c', 'disturb.c', 'generate.c', 'main.c', 'reference.c',
  'reference_glue.c', 'reference_values.c', 'statistics.c',
  'suite_acl.c', 'suite_edges.c', 'suite_faults.c', 'suite_glue_edges.c', 'suite_glue_random.c',
  'suite_large.c', 'suite_random.c', 'timing.c', 'trial.c',
  dependencies: [host, jansson],
  install: true,
)
