onnx_messages = custom_target('onnx-messages',
  input: 'onnx.proto',
  output: ['onnx.pb-c.c', 'onnx.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)
onnx_sources = files(
  'attributes.c', 'elementwise.c', 'external.c', 'folding.c', 'load.c', 'native.c', 'pooling.c', 'reducing.c',
  'shaping.c', 'support.c', 'tensor.c', 'wire.c', 'writer.c',
)
