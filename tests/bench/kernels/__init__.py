"""Times the cpu plugin beside other libraries."""
