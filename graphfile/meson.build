graphfile = declare_dependency(
  link_with: static_library('tdgraphfile', 'fields.c', 'graph_file.c', 'step.c',
    dependencies: [core, jansson],
  ),
  dependencies: [core, jansson],
)
