"""Times tensord beside plain gRPC servers in C++ and Python."""
