cli_dependencies = [client, graphfile, threads]
cli = declare_dependency(
  link_with: static_library('tdcli',
    'bench.c',
    'command_table.c',
    'commands.c',
    'deliver.c',
    'file.c',
    'formats/npy.c',
    'formats/reorder.c',
    'option_table.c',
    'options.c',
    'report.c',
    'request.c',
    'resident.c',
    'staging.c',
    'standalone.c',
    'tensor_file.c',
    'usage.c',
    dependencies: cli_dependencies,
  ),
  dependencies: cli_dependencies,
)
tensorctl = executable('tensorctl', 'main.c', dependencies: cli, install: true)
