subdir('onnx')

models_dependencies = [core, graphfile, protobuf_c, threads]
models = declare_dependency(
  link_with: static_library('tdmodels',
    'snapshot.c', '../proto/arena.c', onnx_sources, onnx_messages,
    dependencies: models_dependencies,
  ),
  dependencies: models_dependencies,
)
