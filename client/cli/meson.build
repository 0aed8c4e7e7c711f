# Each folder uses only those before it: formats, terminal, files, arguments, calls, commands.
subdir('formats')

cli_dependencies = [client, formats, graphfile, threads]
cli = declare_dependency(
  link_with: static_library('tdcli',
    'terminal/progress.c', 'terminal/report.c',
    'files/input.c', 'files/output.c', 'files/place.c', 'files/tensor_file.c',
    'arguments/binding.c', 'arguments/command_table.c', 'arguments/help.c',
    'arguments/option_table.c', 'arguments/options.c', 'arguments/resident.c',
    'arguments/suggest.c', 'arguments/usage.c',
    'calls/fit.c', 'calls/pipeline.c', 'calls/request.c', 'calls/source.c', 'calls/targets.c',
    'commands/backends.c', 'commands/batch.c', 'commands/bench.c', 'commands/commands.c',
    'commands/frames.c', 'commands/list.c', 'commands/models.c', 'commands/staging.c',
    'commands/standalone.c', 'commands/status.c', 'commands/transfer.c', 'commands/validate.c',
    'commands/show/gather.c', 'commands/show/heat_map.c', 'commands/show/show.c',
    'commands/show/statistics.c', 'commands/show/values.c',
    dependencies: cli_dependencies,
  ),
  dependencies: cli_dependencies,
)
tensorctl = executable('tensorctl', 'main.c', dependencies: cli, install: true)
