subdir('backends')
if get_option('tests').allowed()
  subdir('unit')
  subdir('e2e')
  subdir('fuzz')
endif
subdir('bench')
