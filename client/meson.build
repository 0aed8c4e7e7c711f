client_library = static_library('tdclient',
  'lib/blocks.c', 'lib/calls.c', 'lib/connection.c', 'lib/duplex.c', 'lib/errand.c',
  'lib/registrar.c', 'lib/reply.c', 'lib/stream.c',
  dependencies: proto,
)
client = declare_dependency(link_with: client_library, dependencies: proto)

libtensord = shared_library('tensord',
  link_whole: [client_library, core_library],
  dependencies: proto,
  link_args: '-Wl,-z,nodelete', # gRPC's threads outlive the last client
  version: meson.project_version(),
  install: true,
)
import('pkgconfig').generate(
  name: 'tensord',
  description: 'Client library of the tensord inference daemon',
  libraries: ['-L${libdir}', '-ltensord'],
)

cli_dependencies = [client, graphfile, threads]
cli = declare_dependency(
  link_with: static_library('tdcli',
    'cli/bench.c', 'cli/commands.c', 'cli/file.c', 'cli/npy.c', 'cli/option_table.c',
    'cli/options.c', 'cli/reorder.c', 'cli/report.c', 'cli/request.c', 'cli/resident.c',
    'cli/staging.c', 'cli/standalone.c', 'cli/tensor_file.c', 'cli/usage.c',
    dependencies: cli_dependencies,
  ),
  dependencies: cli_dependencies,
)
executable('tensorctl', 'cli/main.c', dependencies: cli, install: true)
