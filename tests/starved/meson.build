# The daemon, with allocations that fail on demand. Those of its libraries do not: gRPC would abort.
wrapped = ['malloc', 'calloc', 'realloc', 'aligned_alloc', 'strdup', 'strndup', 'mmap64',
           'memfd_create', 'pthread_create']
wrapping = []
foreach name : wrapped
  wrapping += '-Wl,--wrap=' + name
endforeach
executable('tensord-starved', 'starve.c',
  objects: tensord.extract_all_objects(recursive: false),
  link_args: wrapping,
  dependencies: daemon,
)
