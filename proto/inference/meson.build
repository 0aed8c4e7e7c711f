inference_messages = custom_target('inference-messages',
  input: 'inference.proto',
  output: ['inference.pb-c.c', 'inference.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)
install_data('inference.proto', install_dir: get_option('datadir') / 'tensord/proto/inference')

inference_proto = declare_dependency(
  link_with: static_library('tdinference', 'datatypes.c', inference_messages, dependencies: proto),
  sources: inference_messages[1],
  dependencies: proto,
)
