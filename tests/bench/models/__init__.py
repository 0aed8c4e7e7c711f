"""Models served side by side with MLServer and Triton."""
