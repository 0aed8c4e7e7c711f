daemon_sources += files(
  'acceptor.c', 'call.c', 'descriptors.c', 'inflate.c', 'listener.c', 'peers.c',
  'receive.c', 'send.c', 'server.c', 'socket.c', 'socket_hook.c', 'tuning.c',
)
daemon_dependencies += dependency('zlib')
