subdir('onnx')

models_dependencies = [core, graphfile, protobuf_c, threads]
models = declare_dependency(
  link_with: static_library('tdmodels',
    'builder.c', 'lowering.c', 'model.c', 'open_shapes.c', 'ports.c', 'snapshot.c', 'trial.c',
    'ffmpeg/layers.c', 'ffmpeg/translate.c',
    'pipeline/model_stage.c', 'pipeline/pipeline.c', 'pipeline/tensors.c',
    '../proto/arena.c', onnx_sources, onnx_messages,
    dependencies: models_dependencies,
  ),
  dependencies: models_dependencies,
)
