daemon_sources += files(
  'call.c', 'descriptors.c', 'listener.c', 'peers.c', 'receive.c', 'send.c', 'server.c', 'socket.c',
)
