subdir('backends')
if get_option('tests').allowed()
  subdir('unit')
  subdir('e2e')
  subdir('fuzz')
  if get_option('service').allowed()
    subdir('starved')
    subdir('threads')
  endif
endif
subdir('bench')
