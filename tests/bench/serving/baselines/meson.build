# A project of its own, so that tensord's build needs no C++.
project('baseline', 'cpp', default_options: ['cpp_std=c++17', 'buildtype=release', 'b_ndebug=true'])

generated = custom_target('generated',
  input: 'baseline.proto',
  output: ['baseline.pb.cc', 'baseline.pb.h', 'baseline.grpc.pb.cc', 'baseline.grpc.pb.h'],
  command: [
    find_program('protoc'), '--proto_path=@CURRENT_SOURCE_DIR@', '--cpp_out=@OUTDIR@',
    '--grpc_out=@OUTDIR@', '@INPUT@',
    '--plugin=protoc-gen-grpc=' + find_program('grpc_cpp_plugin').full_path(),
  ],
)
executable('server', 'server.cc', generated,
  dependencies: [dependency('grpc++'), dependency('protobuf'), dependency('dl')],
)
