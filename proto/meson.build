protobuf_c = dependency('libprotobuf-c')
grpc = dependency('grpc', include_type: 'system')
subdir('tensord/v1')

proto_dependencies = [core, protobuf_c, grpc]
proto = declare_dependency(
  link_with: static_library('tdproto',
    'address.c', 'arena.c', 'chunks.c', 'decode.c', 'encode.c', 'ops.c', 'span.c', 'text_file.c',
    'wire.c', tensord_messages,
    dependencies: proto_dependencies,
  ),
  sources: tensord_messages[1],
  dependencies: proto_dependencies,
)

subdir('inference')
subdir('standard')
