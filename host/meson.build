cc.has_header('utlist.h', required: true)
host_dependencies = [core, threads, cc.find_library('dl')]
host = declare_dependency(
  link_with: static_library('tdhost',
    'execute.c', 'guard.c', 'log.c', 'module.c', 'services.c', 'workers.c',
    dependencies: host_dependencies,
  ),
  dependencies: host_dependencies,
)
