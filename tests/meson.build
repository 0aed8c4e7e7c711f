subdir('backends')
if get_option('tests').allowed()
  subdir('e2e')
  subdir('unit')
endif
subdir('bench')
