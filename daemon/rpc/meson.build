daemon_sources += files(
  'acceptor.c', 'call.c', 'descriptors.c', 'listener.c', 'peers.c', 'receive.c', 'send.c', 'server.c', 'socket.c',
)
