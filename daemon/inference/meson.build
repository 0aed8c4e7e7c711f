daemon_sources += files(
  'classes.c', 'contents.c', 'descriptions.c', 'infer.c', 'inference.c', 'inquiry.c', 'reply.c',
  'repository.c', 'request.c', 'shared_memory.c',
)
daemon_dependencies += inference_proto
