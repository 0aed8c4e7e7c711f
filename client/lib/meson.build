client_library = static_library('tdclient',
  'blocks.c', 'calls.c', 'connection.c', 'duplex.c', 'errand.c', 'inference.c',
  'kept.c', 'options.c', 'registrar.c', 'reply.c', 'retry.c', 'status.c', 'stream.c',
  'target.c', 'unary.c',
  dependencies: inference_proto,
)
client = declare_dependency(link_with: client_library, dependencies: inference_proto)

libtensord = shared_library('tensord',
  link_whole: [client_library, core_library],
  dependencies: inference_proto,
  link_args: '-Wl,-z,nodelete', # gRPC's threads outlive the last client
  version: meson.project_version(),
  install: true,
)
import('pkgconfig').generate(
  name: 'tensord',
  description: 'Client library of the tensord inference daemon',
  libraries: ['-L${libdir}', '-ltensord'],
)
