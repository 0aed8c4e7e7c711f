daemon_sources += standard_messages + files(
  'exchange.c', 'execute.c', 'health.c', 'inquiries.c', 'protocol.c', 'reflection.c',
  'schema.c', 'session.c', 'tensors.c',
)
