instruction_sets = {'portable': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2', '-mfma', '-mf16c', '-mtune=haswell'],
    'avx512': ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mfma', '-mf16c',
               '-mtune=skylake-avx512', '-mprefer-vector-width=512'],
  }
elif host_machine.cpu_family() == 'aarch64'
  instruction_sets += {'neon': []}
endif

# Kernels are all inlining, so they are optimised in every build type, and full debug information
# would double their compile time. Selects vectorise only if arithmetic may run speculatively.
kernel_args = ['-fno-math-errno', '-fno-trapping-math', '-fno-strict-aliasing']
kernel_args += get_option('debug') ? ['-g1'] : []
sanitized = get_option('b_sanitize') != 'none'
if sanitized
  # These double the time to compile the kernels, and a bad access is caught without them.
  kernel_args += ['-fno-sanitize=null,object-size,pointer-overflow',
                  '-fno-sanitize-address-use-after-scope']
endif

subdir('glue')

kernels = []
built_sets = []
foreach name, flags : instruction_sets
  args = flags + kernel_args + ['-DISA=' + name, '-DISA_' + name]
  wanted = name in get_option('cpu_isas')
  # Sets with wide vectors leave small transposes to the portable one.
  if wanted or (name == 'portable' and host_machine.cpu_family() == 'x86_64')
    kernels += static_library('glue-' + name, glue_kernel_sources,
      c_args: args + [sanitized ? '-O1' : '-O3'],
      include_directories: includes,
    )
  endif
  if not wanted
    continue
  endif
  built_sets += '-DHAS_' + name
  kernels += static_library('folds-' + name,
    'kernels/deviate.c', 'kernels/pixels.c', 'kernels/pool_keys.c', 'kernels/rows.c',
    'kernels/runs.c', 'kernels/search.c', 'kernels/strips.c',
    c_args: args + [sanitized ? '-O1' : '-O2'],
    include_directories: includes,
  )
  kernels += static_library('rows-' + name,
    'kernels/arithmetic.c', 'kernels/bits.c', 'kernels/convert.c', 'kernels/scale.c',
    'kernels/powers.c', 'kernel_table.c',
    c_args: args + [sanitized ? '-O1' : '-O3'],
    include_directories: includes,
  )
endforeach

assert(built_sets.length() > 0, 'cpu_isas names no instruction set of this target')

cpu_plugin = shared_module('cpu',
  'box.c', 'convert.c', 'evaluate.c', 'isa.c', 'lift.c', 'masked_rows.c', 'memo.c', 'passes.c',
  'pixels.c', 'plugin.c', 'pool.c', 'pool_axes.c', 'pool_costs.c', 'pool_plan.c', 'pool_table.c',
  'pool_tiling.c', 'pool_windows.c', 'pool_work.c', 'recipe.c', 'recipe_arithmetic.c', 'reduce.c',
  'reduce_block.c', 'reduce_plan.c', 'search.c', 'sliding.c', 'sweep.c', 'tape.c', 'values.c',
  'variance.c', 'worker.c',
  glue_sources,
  c_args: ['-fno-math-errno', '-ftree-vectorize', built_sets],
  name_prefix: '',
  link_whole: kernels,
  link_args: '-Wl,--exclude-libs,ALL',
  dependencies: core,
  install: true,
  install_dir: plugin_dir,
)
