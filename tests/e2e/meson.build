# The tests here run under pytest, against an installed tree. Only their backend is built.
shared_module('gate', 'gate.c', name_prefix: '', dependencies: core)
