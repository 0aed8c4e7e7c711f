subdir('backends')
