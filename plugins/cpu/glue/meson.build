glue_sources = files(
  'binary.c', 'cast.c', 'gather.c', 'lines.c', 'plan.c', 'shortlist.c', 'softmax.c', 'top_k.c',
  'top_one.c', 'transpose.c', 'transpose_small.c', 'unary.c',
)
glue_kernel_sources = files(
  'kernels/binary.c', 'kernels/cast.c', 'kernels/keys.c', 'kernels/repeat.c', 'kernels/sigmoid.c',
  'kernels/softmax.c', 'kernels/table.c', 'kernels/transpose.c',
)
