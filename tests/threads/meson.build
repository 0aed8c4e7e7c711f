# The daemon and its child for `scripts/stage threads`. Other builds only tell the linters their flags.
executable('tensord-threads', 'edges.c',
  objects: tensord.extract_all_objects(recursive: false),
  link_args: ['-Wl,--wrap=grpc_call_start_batch', '-Wl,--wrap=grpc_completion_queue_next',
              '-Wl,--wrap=grpc_slice_new_with_user_data'],
  dependencies: daemon,
  build_by_default: false,
)
executable('tensord-host-threads', 'child.c',
  objects: tensord_host.extract_all_objects(recursive: false),
  dependencies: host,
  build_by_default: false,
)
