"""Times a super-resolution model in FFmpeg's native backend, and in tensord."""
