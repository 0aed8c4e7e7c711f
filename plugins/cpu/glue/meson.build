glue_sources = files(
  'binary.c', 'cast.c', 'lines.c', 'plan.c', 'shortlist.c', 'softmax.c', 'top_k.c', 'transpose.c',
  'unary.c',
)
glue_kernel_sources = files(
  'kernels/binary.c', 'kernels/keys.c', 'kernels/lines.c', 'kernels/rows.c', 'kernels/table.c',
  'kernels/transpose.c',
)
