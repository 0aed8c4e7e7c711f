if ort.found()
  executable('bench-in-process', 'in_process.c',
    dependencies: [core, ort],
    build_by_default: false,
  )
endif
