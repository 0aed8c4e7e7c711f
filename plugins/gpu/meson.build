embed = generator(find_program('embed'), output: '@PLAINNAME@.c', arguments: '@INPUT@', capture: true)

gpu_library = static_library('tdgpu',
  'bodies.c', 'buffer.c', 'device.c', 'disk_cache.c', 'nest.c', 'plan.c', 'plugin.c', 'programs.c', 'recipe.c',
  'run.c', 'settings.c', 'source.c', 'spread_pooling.c', 'spread_reduction.c',
  embed.process(
    'kernels/arguments.h', 'kernels/fold_extreme.gpu', 'kernels/fold_integers.gpu',
    'kernels/fold_moments.gpu', 'kernels/fold_powers.gpu', 'kernels/fold_product.gpu',
    'kernels/fold_squares.gpu', 'kernels/fold_sum.gpu', 'kernels/pool.gpu', 'kernels/reduce.gpu',
    'kernels/squares.gpu', 'kernels/state.gpu', 'kernels/tile.gpu', 'kernels/values.gpu',
    'kernels/windows.gpu',
  ),
  dependencies: core,
  build_by_default: false,
)

# A driver's threads outlive the plugin's last call, so its code is never unloaded.
gpu_link_args = ['-Wl,--exclude-libs,libtdcore.a', '-Wl,-z,nodelete']
gpu_drivers = {}
