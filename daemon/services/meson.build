daemon_sources += files(
  'exchange.c', 'execute.c', 'inquiries.c', 'session.c', 'tensors.c',
)
