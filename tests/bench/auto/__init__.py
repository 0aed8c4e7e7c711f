"""How close `auto` comes to the best backend that a client could pin."""
