daemon_sources += standard_messages + files(
  'catalog.c', 'exchange.c', 'execute.c', 'health.c', 'inquiries.c', 'protocol.c', 'reflection.c',
  'session.c', 'tensors.c',
)
