check_library = static_library('tdcheck',
  'cases.c', 'data.c', 'describe.c', 'disturb.c', 'generate.c', 'reference.c',
  'reference_glue.c', 'reference_values.c', 'required.c', 'statistics.c',
  'suite_acl.c', 'suite_edges.c', 'suite_faults.c', 'suite_glue_edges.c', 'suite_glue_random.c',
  'suite_large.c', 'suite_options.c', 'suite_random.c', 'suite_vast.c', 'timing.c', 'trial.c',
  dependencies: [host, jansson],
)
check = declare_dependency(link_with: check_library, dependencies: [host, jansson])
tensord_check = executable('tensord-check', 'main.c', dependencies: check, install: true)
